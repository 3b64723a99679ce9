"""Give a rule of their own to the reports that a merge of format 0007 moved.

Such a merge overwrote a report's rule with 'merged', which would be untrue after an unmerge. While the merge stands,
the rule that is shown comes from `issue_merges`.
"""

from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.execute("UPDATE pattern_members SET rule = 'split' WHERE rule = 'merged'")

"""An issue's state as the state machine keeps it, in place of seven columns, and what a merge's survivor had before."""

from alembic import op

revision = "0033"
down_revision = "0032"

_OLD_COLUMNS = [
    "resolved_seq",
    "closed_seq",
    "auto_closed_seq",
    "status_change_id",
    "passing_status",
    "passing_through",
    "passing_by",
    "passing_from",
]


def _new_state(old: str, until: str, has_open_report: str) -> str:
    """Return the new columns for the old ones in `old`, as of the entry `until` of the activity of the issue `i`."""
    closed_at = f"""(
        SELECT max(created_at) FROM issue_activity a WHERE (a.project_id, a.issue_id) = (i.project_id, i.id)
        AND a.id <= {until} AND a.kind = 'status' AND a.text = {{}}
    )"""
    resolved_at = closed_at.format("'resolved'")
    return f"""
        CASE WHEN {old}.status IN ('resolved', 'dismissed') THEN jsonb_build_object(
            'status', {old}.status,
            'at', coalesce({closed_at.format(f"{old}.status")}, i.last_seen),
            'seq', coalesce({old}.auto_closed_seq, {old}.resolved_seq, {old}.closed_seq, h.last_seq),
            'first_seq', coalesce({old}.closed_seq, h.last_seq),
            'by_reports', {old}.auto_closed_seq IS NOT NULL
        ) WHEN {old}.regressed OR {old}.closed_seq IS NOT NULL OR {resolved_at} IS NOT NULL THEN jsonb_build_object(
            'status', 'resolved', 'at', coalesce({resolved_at}, i.first_seen), 'seq', 0, 'superseded', true,
            'first_seq', coalesce({old}.closed_seq, 0), 'partly_undone', {old}.closed_seq IS NOT NULL
        ) END AS closing,
        CASE WHEN {old}.passing_status IS NOT NULL THEN jsonb_build_object(
            'status', {old}.passing_status, 'through_seq', {old}.passing_through, 'rewind_seq', {old}.passing_from,
            'by', coalesce({old}.passing_by, 'system')
        ) END AS propagation,
        {old}.status IN ('new', 'acknowledged') AND {old}.passing_status IS NULL AND NOT {has_open_report} AS kept_open
    """


_HAS_OPEN_REPORT = """(i.merged_into IS NOT NULL OR (
    SELECT true FROM mcp_feedback f
    WHERE (f.project_id, f.issue_id) = (i.project_id, i.id) AND f.status IN ('new', 'acknowledged') LIMIT 1
) IS NOT NULL)"""

# A change that set no status saved none of the old columns, which are then read from the issue.
_SAVED = "(jsonb_populate_record(i, s.status_columns))"
_HAD_OPEN_REPORT = "(s.had_open_reports OR s.status_columns = '{}')"

# Citus allows `jsonb_build_object` in an UPDATE only inside a CTE that it runs separately.
_STATEMENTS = [
    """ALTER TABLE issues ADD closing jsonb, ADD propagation jsonb, ADD kept_open boolean NOT NULL DEFAULT false,
        ADD dismiss_until timestamptz, ADD dismiss_forever boolean NOT NULL DEFAULT false""",
    f"""WITH n AS MATERIALIZED (
        SELECT project_id, id, {_new_state("i", str(2**62), _HAS_OPEN_REPORT)}
        FROM issues i JOIN event_heads h USING (project_id)
    ) UPDATE issues SET closing = n.closing, propagation = n.propagation, kept_open = n.kept_open FROM n
    WHERE (issues.project_id, issues.id) = (n.project_id, n.id)
        AND (n.closing IS NOT NULL OR n.propagation IS NOT NULL OR n.kept_open)""",
    # An unfinished merge or unmerge is now found through the issue that receives the reports.
    """WITH n AS MATERIALIZED (
        SELECT i.project_id, i.id, jsonb_build_object(
            'status', CASE WHEN i.status IN ('resolved', 'dismissed') THEN i.status END,
            'through_seq', coalesce(m.seq, h.last_seq), 'rewind_seq', m.seq, 'by', 'system'
        ) AS propagation
        FROM issues i JOIN event_heads h USING (project_id)
        LEFT JOIN issue_merges m ON (m.project_id, m.issue_id) = (i.project_id, i.id) AND m.undoing
        WHERE m.undoing OR i.propagation IS NULL AND (
            SELECT true FROM issues part
            WHERE (part.project_id, part.merged_into) = (i.project_id, i.id) AND part.count > 0 LIMIT 1
        )
    ) UPDATE issues SET propagation = n.propagation FROM n
    WHERE (issues.project_id, issues.id) = (n.project_id, n.id)""",
    "ALTER TABLE issue_states ADD rewind_seq bigint",
    # The change began just before the first report that it reached.
    f"""WITH state AS MATERIALIZED (
        SELECT s.project_id, s.change_id, s.issue_id, {_SAVED}.status, {_SAVED}.regressed,
            {_new_state(_SAVED, "s.activity_before", _HAD_OPEN_REPORT)},
            CASE WHEN c.subject = 'issues' AND s.status_columns <> '{{}}' THEN coalesce((
                SELECT min(seq) - 1 FROM status_history r
                WHERE (r.project_id, r.change_id) = (s.project_id, s.change_id)
            ), h.last_seq) END AS rewind_seq
        FROM issue_states s JOIN event_heads h USING (project_id)
        JOIN changes c ON (c.project_id, c.id) = (s.project_id, s.change_id)
        JOIN issues i ON (i.project_id, i.id) = (s.project_id, s.issue_id)
    ), n AS MATERIALIZED (
        SELECT *, to_jsonb(state) - ARRAY['project_id', 'change_id', 'issue_id', 'rewind_seq'] AS status_columns
        FROM state
    ) UPDATE issue_states saved SET status_columns = n.status_columns, rewind_seq = n.rewind_seq FROM n
    WHERE (saved.project_id, saved.change_id, saved.issue_id) = (n.project_id, n.change_id, n.issue_id)""",
    "ALTER TABLE issue_states DROP had_open_reports",
    "ALTER TABLE issue_states ALTER links TYPE text[] USING string_to_array(links, E'\\n')",
    # A merged issue now keeps its own title and note, and its merge keeps what its parent had before.
    """UPDATE issues i SET title = coalesce(m.title, ''), title_source = m.title_source, public_note = m.public_note
    FROM issue_merges m WHERE (m.project_id, m.issue_id) = (i.project_id, i.id) AND i.merged_into IS NOT NULL""",
    """ALTER TABLE issue_merges
        ADD resolved_in_release text, ADD assignee text, ADD links text[] NOT NULL DEFAULT '{}'""",
    """UPDATE issue_merges m SET resolved_in_release = p.resolved_in_release, assignee = p.assignee, links = p.links,
        public_note = CASE WHEN NOT m.gave_note THEN p.public_note END
    FROM issues p WHERE (p.project_id, p.id) = (m.project_id, m.parent_id)""",
    "ALTER TABLE issue_merges DROP title, DROP title_source, DROP gave_note",
    "ALTER TABLE merge_suggestions ADD inherited boolean NOT NULL DEFAULT false",
    "DROP INDEX issues_unsettled",
    "ALTER TABLE issues " + ", ".join(f"DROP {name}" for name in _OLD_COLUMNS),
    "ALTER TABLE issues ADD reports_following boolean NOT NULL GENERATED ALWAYS AS (propagation IS NOT NULL) STORED",
    "CREATE INDEX issues_following ON issues (project_id) WHERE reports_following AND merged_into IS NULL",
    "CREATE INDEX issues_dismiss_until ON issues (project_id, dismiss_until) WHERE dismiss_until IS NOT NULL",
    """CREATE INDEX issues_may_escalate ON issues (project_id, last_seen)
    WHERE status = 'dismissed' AND NOT dismiss_forever AND merged_into IS NULL""",
    "ALTER TABLE events DROP CONSTRAINT events_kind_known",
    """ALTER TABLE events ADD CONSTRAINT events_kind_known CHECK (
        kind IN ('added', 'updated', 'grouped', 'deleted', 'created', 'regressed', 'escalated', 'merged')
    )""",
]


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.get_bind().exec_driver_sql(statement)

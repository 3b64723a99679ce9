"""What a restore must not undo, such as the revocation of a key.

Each entry of `CARRIED` names a table, whose rows are read just before the restore replaces them. Its statements run
after the load, in the same transaction, and can use:

- `live`, a CTE of those rows. Their `project_id` is that of the same project in the restored data, or else of the
  project with the same name. Other rows keep their id, unless another project has it.
- `%(shared)s`, the ids of the projects that are in both the backup and the live database.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from db.backup.catalog import Connection
from db.removals import Removed
from db.tables.erasures import ALL_PROJECTS
from domain.access.keys import MEMBERSHIP

# `{table}` stands for the entry's table.
ADD_MISSING = "INSERT INTO {table} SELECT * FROM live ON CONFLICT DO NOTHING"


class Carried:
    def __init__(self, table: str, *statements: str) -> None:
        self.table = table
        self.statements = statements


def _removed(kind: Removed) -> str:
    return f"SELECT id FROM removals WHERE kind = '{kind}'"


def remove_again(table: str, kind: Removed) -> Carried:
    """Delete the rows whose `id` was passed to `record_removal`."""
    return Carried(table, f"DELETE FROM {table} WHERE id::text IN ({_removed(kind)})")


# Tokens end without a trace, by signing out or by rotation, so the live ones take the place of the backup's.
_LIVE_TOKENS = (
    "DELETE FROM {table} WHERE project_id = ANY(%(shared)s)",
    "INSERT INTO {table} SELECT * FROM live WHERE (project_id, key_id) IN (SELECT project_id, id FROM api_keys)",
    "DELETE FROM {table} WHERE key_id IN (SELECT id FROM api_keys WHERE revoked_at IS NOT NULL)",
)

_DELETE_IF_SAME_INSTALLATION = "DELETE FROM {table} WHERE cardinality(%(shared)s::int[]) > 0"
_REPEAT_ERASURES = "INSERT INTO erasures (project_id, id, created_at, due_at, hash_key, user_hash, phrases)"

CARRIED = [
    Carried("removals", ADD_MISSING),
    Carried("audit_log", ADD_MISSING),
    remove_again("people", Removed.PERSON),
    Carried(
        "people",
        """UPDATE people SET password_hash = live.password_hash, issuer = live.issuer, subject = live.subject
        FROM live WHERE live.id = people.id""",
    ),
    Carried(
        "person_sessions",
        _DELETE_IF_SAME_INSTALLATION,
        "INSERT INTO {table} SELECT * FROM live WHERE person_id IN (SELECT id FROM people) ON CONFLICT DO NOTHING",
    ),
    Carried(
        "account_links",
        _DELETE_IF_SAME_INSTALLATION,
        "INSERT INTO {table} SELECT * FROM live WHERE project_id = ANY(%(shared)s) ON CONFLICT DO NOTHING",
    ),
    Carried(
        "api_keys",
        f"""UPDATE api_keys SET revoked_at = now() WHERE revoked_at IS NULL AND (
            encode(digest, 'hex') IN ({_removed(Removed.KEY)})
            OR digest IN (SELECT digest FROM live WHERE revoked_at IS NOT NULL)
        )""",
        "DELETE FROM api_keys WHERE granted_by IN (SELECT id FROM api_keys WHERE revoked_at IS NOT NULL)",
        "UPDATE api_keys SET owner = NULL, needs_review = true WHERE id IN (SELECT id FROM live WHERE needs_review)",
        # A demotion revokes a membership and makes another, which the backup lacks.
        f"""INSERT INTO api_keys SELECT * FROM live
        WHERE source = '{MEMBERSHIP}' AND revoked_at IS NULL AND project_id = ANY(%(shared)s)
        AND owner IN (SELECT email FROM people) ON CONFLICT DO NOTHING""",
    ),
    Carried("dashboard_sessions", *_LIVE_TOKENS),
    Carried(
        "oauth_tokens",
        *_LIVE_TOKENS,
        "DELETE FROM api_keys WHERE granted_by IS NOT NULL AND id NOT IN (SELECT key_id FROM oauth_tokens)",
    ),
    # `resume_erasures` repeats those that the backup does not have as done.
    Carried(
        "erasures",
        f"""{_REPEAT_ERASURES} SELECT p.id, e.id, e.created_at, e.created_at, e.hash_key, user_hash, phrases
        FROM live e, projects p WHERE e.project_id = {ALL_PROJECTS} AND p.deleted_at IS NULL
        AND e.id NOT IN (SELECT id FROM erasures WHERE project_id = {ALL_PROJECTS}) ON CONFLICT DO NOTHING""",
        # One whose project is not in the restored data is kept, and has nothing to erase.
        f"""{_REPEAT_ERASURES} SELECT project_id, e.id, e.created_at,
            CASE WHEN p.id IS NOT NULL THEN e.created_at END, e.hash_key, user_hash, phrases
        FROM live e LEFT JOIN projects p ON p.id = e.project_id AND p.deleted_at IS NULL ON CONFLICT DO NOTHING""",
        "UPDATE erasures SET due_at = created_at WHERE due_at IS NOT NULL",
    ),
    remove_again("alert_targets", Removed.ALERT_TARGET),
    # A rule's earlier URL may have been replaced because it leaked, and a week's summary goes only once.
    Carried(
        "alert_targets",
        """UPDATE alert_targets t SET url = live.url, format = live.format, privileged = live.privileged,
        summarized_at = live.summarized_at FROM live WHERE (live.project_id, live.id) = (t.project_id, t.id)""",
    ),
]


class _Project(NamedTuple):
    id: int
    name: str
    # With the id, this tells a project from another installation's, and outlasts a change of name.
    created_at: object


@contextmanager
def carrying_over(connection: Connection) -> Iterator[None]:
    """Wrap the replacement of the tables, which the caller has locked."""
    before = _projects(connection)
    saved = [(each, _rows(connection, each.table)) for each in CARRIED]
    yield
    after = _projects(connection)
    shared = [
        each.id for each in after if any((each.id, each.created_at) == (old.id, old.created_at) for old in before)
    ]
    by_name = {each.name: each.id for each in after if each.id not in shared}
    new_ids = {each.id: each.id if each.id in shared else by_name.get(each.name) for each in before}
    # An installation never gives an id to a second project, so rows that an earlier restore left without their project
    # belong to the one that now comes back with that id.
    taken = {each.id for each in after if each.id in new_ids or not shared}
    for carried, rows in saved:
        live = Jsonb(list(_with_restored_projects(rows, new_ids, taken)))
        cte = f"WITH live AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::{carried.table}, %(live)s))"
        for statement in carried.statements:
            connection.execute(f"{cte} {statement.replace('{table}', carried.table)}", {"live": live, "shared": shared})


def _projects(connection: Connection) -> list[_Project]:
    return [_Project(*row) for row in connection.execute("SELECT id, name, created_at FROM projects")]


def _rows(connection: Connection, table: str) -> list[dict[str, Any]]:
    return [row for (row,) in connection.execute(f"SELECT to_jsonb(t) FROM {table} t")]


def _with_restored_projects(
    rows: list[dict[str, Any]], new_ids: dict[int, int | None], taken: set[int]
) -> Iterator[dict[str, Any]]:
    for row in rows:
        if new_id := new_ids.get(row.get("project_id", 0)):
            yield row | {"project_id": new_id}
        elif row.get("project_id") not in taken:
            yield row

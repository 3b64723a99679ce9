"""The schema that this version works on. Each Backchannel works on exactly one."""

from pathlib import Path

from domain.common.errors import WrongSchema

MIGRATIONS = Path(__file__).parents[1] / "migrations"
READ_REVISION = "SELECT version_num FROM alembic_version"


def known_revisions() -> list[str]:
    """Return the revisions, newest first. Each script's file name starts with its revision."""
    return sorted((script.name.partition("_")[0] for script in MIGRATIONS.glob("versions/*_*.py")), reverse=True)


# This is read once, because an upgrade may replace the files under a running process.
SCHEMA = known_revisions()[0]


def require_current(revision: str) -> None:
    if revision > SCHEMA:
        raise WrongSchema(f"The database has schema {revision}, which this Backchannel does not know. Upgrade it.", 5)
    if revision < SCHEMA:
        raise WrongSchema(
            f"The database has schema {revision}, and this Backchannel needs {SCHEMA}. "
            "Take a backup, stop the older servers, and run: backchannel database migrate",
            5,
        )

"""The walk through a table's texts that redaction and erasure share. It reads without the project's lock."""

from collections.abc import AsyncIterator, Callable, Collection, Sequence
from typing import Any

from db.core.database import Database
from db.feedback.events import lock_project
from db.privacy.columns import NAME_MEMBERS, TextTable
from db.privacy.texts import Prefilter, TextRow, delete_row, read_texts, replace_texts

# Intake waits while the project is locked, so each transaction is short.
ROWS_PER_COMMIT = 50

# A row with its new texts, or with None if it is to be deleted.
Edit = tuple[TextRow, dict[str, Any] | None]


async def pages_of(db: Database, project_id: int, table: TextTable, wanted: Prefilter) -> AsyncIterator[list[TextRow]]:
    after = None
    while True:
        async with db.session() as session:
            rows, after = await read_texts(session, project_id, table, wanted, after)
        yield rows
        if after is None:
            return


def changed_texts(row: TextRow, names: Collection[str], change: Callable[[str], str]) -> dict[str, Any]:
    def changed(value: Any, is_text: bool) -> Any:
        if isinstance(value, dict):
            return {name: changed(member, name in NAME_MEMBERS) for name, member in value.items()}
        if isinstance(value, list):
            return [changed(item, is_text) for item in value]
        return change(value) if is_text and isinstance(value, str) else value

    return {name: new for name in names if (new := changed(row[name], True)) != row[name]}


async def apply_edits(db: Database, project_id: int, table: TextTable, edits: Sequence[Edit]) -> None:
    for start in range(0, len(edits), ROWS_PER_COMMIT):
        async with db.transaction() as session:
            await lock_project(session, project_id)
            for row, texts in edits[start : start + ROWS_PER_COMMIT]:
                if texts is None:
                    await delete_row(session, project_id, table, row)
                else:
                    await replace_texts(session, project_id, table, row, texts)

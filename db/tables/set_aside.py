from datetime import datetime

from sqlmodel import SQLModel

from db.tables.columns import big_integer, project_key, text, timestamp_now


class SetAsideRow(SQLModel, table=True):
    """An item on which a background job failed. It holds none of the item's text."""

    __tablename__ = "set_aside_items"

    project_id: int = project_key()
    job: str = text(primary_key=True)
    item_id: str = text(primary_key=True)
    cause: str = text()
    attempts: int = big_integer(default="1")
    failed_at: datetime = timestamp_now()
    retry_at: datetime = timestamp_now()

from sqlmodel import SQLModel

from db.tables.columns import project_key, text


class RepositoryRow(SQLModel, table=True):
    """Where a project's team files its issues."""

    __tablename__ = "repositories"

    project_id: int = project_key()
    url: str = text()
    kind: str = text()

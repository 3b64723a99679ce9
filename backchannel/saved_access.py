"""The first start's keys and the server's address, saved in the data folder for local commands."""

import os
import tempfile
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError


class SavedAccess(BaseModel):
    url: str
    admin_key: str
    submit_key: str

    @staticmethod
    def path(data_dir: Path) -> Path:
        return data_dir / "keys.json"

    @classmethod
    def load(cls, data_dir: Path) -> Self | None:
        try:
            return cls.model_validate_json(cls.path(data_dir).read_bytes())
        except (OSError, ValidationError):
            return None

    def save(self, data_dir: Path) -> None:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is created with mode 600, so the keys are never exposed.
        with tempfile.NamedTemporaryFile("w", dir=data_dir, delete=False) as temporary:
            temporary.write(self.model_dump_json(indent=2) + "\n")
            temporary.flush()
            os.fsync(temporary.fileno())
        Path(temporary.name).replace(self.path(data_dir))

"""The backup file: a ZIP of each table's COPY text, and a manifest. Every member has a checksum."""

import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any, Literal

from pydantic import BaseModel, ValidationError

from domain.common.errors import InvalidInput

_MANIFEST = "manifest.json"
_CHUNK_BYTES = 1 << 18
# The exception that zipfile raises depends on which bytes are corrupt.
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Manifest(BaseModel):
    format: Literal[1] = 1
    created_at: datetime
    revision: str
    columns: dict[str, list[str]]
    rows: dict[str, int]
    sequences: dict[str, int]


class ArchiveWriter(zipfile.ZipFile):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def table(self, name: str) -> Any:
        return self.open(_member(name), "w", force_zip64=True)

    def finish(self, manifest: Manifest) -> None:
        """Write the manifest. It goes last, so that an interrupted backup is recognised as incomplete."""
        self.writestr(_MANIFEST, manifest.model_dump_json(indent=2))


class ArchiveReader:
    """A backup, verified in full on opening, so that corruption is found before the database is changed."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._zip = zipfile.ZipFile(file)
            self.manifest = Manifest.model_validate_json(self._zip.read(_MANIFEST))
            for name in self.manifest.columns:
                if sum(chunk.count(b"\n") for chunk in self.table(name)) != self.manifest.rows[name]:
                    raise damaged(f"the table {name} has the wrong number of rows")
        except ValidationError:
            raise damaged("its manifest is not one that this version can read") from None
        except _CORRUPTION_ERRORS as error:
            raise damaged(str(error) or "it is cut short") from None

    def table(self, name: str) -> Iterator[bytes]:
        with self._zip.open(_member(name)) as member:
            while chunk := member.read(_CHUNK_BYTES):
                yield chunk


def damaged(cause: str) -> InvalidInput:
    return InvalidInput(f"This is not an intact Backchannel backup ({cause}). Nothing was changed.")


def _member(table: str) -> str:
    return f"tables/{table}.copy"

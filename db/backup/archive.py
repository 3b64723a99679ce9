"""The backup file: a ZIP of each table's COPY text, and a manifest. Every member has a checksum."""

import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Literal

from pydantic import BaseModel, ValidationError

from domain.common.errors import InvalidInput

_MANIFEST = "manifest.json"
_CHUNK_BYTES = 1 << 18
# What zipfile raises depends on which bytes are wrong.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Manifest(BaseModel):
    format: Literal[1] = 1
    created_at: datetime
    revision: str
    columns: dict[str, list[str]]
    rows: dict[str, int]
    sequences: dict[str, int]


class ArchiveWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self.zip = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def table(self, name: str) -> IO[bytes]:
        return self.zip.open(_member(name), "w", force_zip64=True)

    def finish(self, manifest: Manifest) -> None:
        """The manifest goes last, so that an interrupted backup is never taken for a whole one."""
        self.zip.writestr(_MANIFEST, manifest.model_dump_json(indent=2))


class ArchiveReader:
    """Reads the whole file once on opening, so that damage is found before the database is touched."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._zip = zipfile.ZipFile(file)
            self.manifest = Manifest.model_validate_json(self._zip.read(_MANIFEST))
            for name in self.manifest.columns:
                if sum(chunk.count(b"\n") for chunk in self.table(name)) != self.manifest.rows[name]:
                    raise damaged(f"the table {name} has the wrong number of rows")
        except ValidationError:
            raise damaged("its manifest is not one that this version can read") from None
        except _DAMAGE as error:
            raise damaged(str(error) or "it is cut short") from None

    def table(self, name: str) -> Iterator[bytes]:
        with self._zip.open(_member(name)) as member:
            while chunk := member.read(_CHUNK_BYTES):
                yield chunk


def damaged(cause: str) -> InvalidInput:
    return InvalidInput(f"This is not an intact Backchannel backup ({cause}). Nothing was changed.")


def _member(table: str) -> str:
    return f"tables/{table}.copy"

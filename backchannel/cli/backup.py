import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from backchannel.cli.local import with_services
from backchannel.settings import Settings
from domain.common.errors import InvalidInput

if TYPE_CHECKING:
    from db.backup.archive import Manifest

_STANDARD_STREAM = Path("-")


def backup(file: Annotated[Path, typer.Argument(help="The file to write, or - for stdout.")]) -> None:
    """Write the whole database to a file, in the format that it has. Servers keep running meanwhile."""
    from backchannel.storage import database_url, require_database
    from db.backup.dump import write_backup

    settings = Settings.load()
    require_database(settings)
    with _translate_os_errors(f"Cannot write {file}"), _open_output(file) as output, database_url(settings) as url:
        manifest = write_backup(url, output)
    print(f"Backed up {_describe(manifest)}.", file=sys.stderr)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote, or - for stdin.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first, as it does at a terminal.")] = False,
) -> None:
    """Replace the whole database with a backup. Revoked keys stay revoked, and erased people erased."""
    from backchannel.storage import database_url
    from db.backup.archive import ArchiveReader
    from db.backup.restore import restore_backup
    from resolvers.privacy.erasure import resume_erasures

    settings = Settings.load()
    with _translate_os_errors(f"Cannot read {file}"), _open_seekable(file) as source:
        archive = ArchiveReader(source)
        contents = f"{_describe(archive.manifest)}, as of {archive.manifest.created_at:%Y-%m-%d %H:%M} UTC"
        if sys.stdin.isatty() and not yes:
            typer.confirm(f"Replace everything in the database with {contents}?", abort=True, err=True)
        with database_url(settings) as url:
            restore_backup(url, archive)
            with_services(lambda services: resume_erasures(services, ignore_leases=True))
    print(f"Restored {contents}.", file=sys.stderr)
    print("Review the keys in force with: backchannel key list", file=sys.stderr)


def _describe(manifest: "Manifest") -> str:
    counts = {"report": manifest.rows.get("mcp_feedback", 0), "project": manifest.rows.get("projects", 0)}
    return " in ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())


@contextmanager
def _translate_os_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"{action}: {error.strerror or error}.") from None


@contextmanager
def _open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open an output file with mode 600, which replaces the path atomically once it is complete and synced."""
    if path == _STANDARD_STREAM:
        if sys.stdout.isatty():
            raise InvalidInput("A backup is binary. Redirect stdout, or name a file.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with path.open("wb") as stream:
            yield stream
    else:
        path = path.resolve()
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".backup-", suffix=".partial")
        try:
            with os.fdopen(descriptor, "wb") as temporary:
                yield temporary
                temporary.flush()
                os.fsync(descriptor)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)


@contextmanager
def _open_seekable(path: Path) -> Iterator[IO[bytes]]:
    with sys.stdin.buffer if path == _STANDARD_STREAM else path.open("rb") as source:
        if source.seekable():
            yield source
        else:
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(source, copy)
                yield copy

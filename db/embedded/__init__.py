"""A private Postgres in the data folder, for when no database URL is set."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from domain.common.errors import Unavailable

# The sibling modules need POSIX. They are imported lazily, so that client-only commands also run elsewhere.


def default_data_dir() -> Path:
    if sys.platform == "linux" and os.geteuid() == 0 and not os.environ.get("XDG_DATA_HOME"):
        return Path("/var/lib/backchannel")
    return user_data_path("backchannel", appauthor=False)


@contextmanager
def embedded_postgres(data_dir: Path) -> Iterator[str]:
    """Yield the URL of the folder's Postgres, which runs for as long as any process is inside this block."""
    with ExitStack() as stack:
        with _translate_errors(data_dir):
            from db.embedded.cluster import Cluster
            from db.embedded.lease import lease

            url = stack.enter_context(lease(Cluster(data_dir)))
        yield url


def has_database(data_dir: Path) -> bool:
    with _translate_errors(data_dir):
        from db.embedded.cluster import Cluster

        return Cluster(data_dir).data.exists()


def binaries_for_new_database(data_dir: Path) -> Path:
    """Return the folder of the Postgres binaries that would create a database here."""
    with _translate_errors(data_dir):
        from db.embedded.account import Account
        from db.embedded.binaries import find_binaries
        from db.embedded.cluster import Cluster

        return find_binaries(Account.for_folder(Cluster(data_dir).folder))


@contextmanager
def _translate_errors(data_dir: Path) -> Iterator[None]:
    if os.name != "posix":
        raise Unavailable("The private Postgres needs Linux or macOS. Set BACKCHANNEL_DATABASE_URL.")
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"Cannot run the private Postgres in {data_dir}: {error}. "
            "Set BACKCHANNEL_DATA_DIR to a folder of your own, or set BACKCHANNEL_DATABASE_URL."
        ) from error

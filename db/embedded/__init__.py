"""A private Postgres in the data folder, for when no database URL is set."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from domain.errors import Unavailable

__all__ = ["default_data_dir", "embedded_postgres"]


def default_data_dir() -> Path:
    if sys.platform == "linux" and os.geteuid() == 0 and not os.environ.get("XDG_DATA_HOME"):
        return Path("/var/lib/backchannel")
    return user_data_path("backchannel", appauthor=False)


@contextmanager
def embedded_postgres(data_dir: Path) -> Iterator[str]:
    """Yield the URL of the folder's Postgres, which runs for as long as any process is inside this block."""
    if os.name != "posix":
        raise Unavailable("The private Postgres needs Linux or macOS. Set BACKCHANNEL_DATABASE_URL.")
    from db.embedded.cluster import Cluster
    from db.embedded.lease import lease

    with ExitStack() as stack:
        try:
            url = stack.enter_context(lease(Cluster.inside(data_dir)))
        except OSError as error:
            raise Unavailable(
                f"Cannot run the private Postgres in {data_dir}: {error}. "
                "Set BACKCHANNEL_DATA_DIR to a folder of your own, or set BACKCHANNEL_DATABASE_URL."
            ) from error
        yield url

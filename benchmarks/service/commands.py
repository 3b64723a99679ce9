"""The command line: how soon `serve` is ready, and the memory of `export` and `import`."""

import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.service.dataset import COPIES, PROJECT, history
from benchmarks.service.figures import rounded, spread
from tests.support.servers import COMMAND, Server, environment


def measure_start(folder: Path, rounds: int) -> dict[str, float]:
    """Seconds until /readyz answers, on a data folder that has been used before. Its Postgres has to start too."""
    server, times = Server(folder / "start"), []
    for _ in range(1 + rounds):
        began = time.monotonic()
        server.start()
        times.append(time.monotonic() - began)
        server.stop()
    return spread(times[1:])


def measure_transfer(folder: Path, small_url: str, large_url: str, stored: int) -> dict[str, object]:
    figures = {}
    for url, count in ((small_url, stored // COPIES), (large_url, stored)):
        figures[f"export_{count}"] = _run(url, "export", "--project", PROJECT)
    for count in (stored // COPIES**2, stored // COPIES):
        (file := folder / "history.ndjson").write_bytes(history(count))
        _run(small_url, "project", "create", f"import-{count}")
        figures[f"import_{count}"] = _run(small_url, "import", str(file), "--project", f"import-{count}")
    return figures


def _run(database_url: str, *arguments: str) -> dict[str, float]:
    began, peak = time.monotonic(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([*COMMAND, *arguments], env=environment(database_url=database_url), **quiet)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0, arguments
    return {"seconds": rounded(time.monotonic() - began), "peak_mb": rounded(peak / 1e6)}

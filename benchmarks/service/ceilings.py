"""What the machine allows without either server: a bare Starlette route, and Postgres on its own."""

import os
import re
import subprocess
from pathlib import Path

from benchmarks.service.comparison import READERS, WRITERS
from benchmarks.service.figures import spread
from benchmarks.service.load import post
from benchmarks.service.reports import submissions
from benchmarks.service.servers import Ours, bare_starlette, libpq_variables

_INSERT = """
    \\set number random(1, 1000000)
    INSERT INTO peer.reports (project_id, category, severity, session_id, client_type, tool_name, ticker, description)
    VALUES (:project, 'sync_delay', 'low', 'session-' || :number, 'cursor', 'get_quote', 'T' || :number % 500,
        'The price was last refreshed ' || :number || ' seconds ago, although the market is open.');
"""
_PAGE = """
    SELECT id, session_id, client_type, category, severity, description, ticker, portfolio_name, tool_name, status,
        observed_value, created_at
    FROM peer.reports WHERE project_id = :project AND status = 'new' ORDER BY created_at DESC, seq DESC LIMIT 20;
"""


def measure_ceilings(folder: Path, ours: Ours, rounds: int, seconds: int) -> dict[str, object]:
    """Operations a second."""
    with bare_starlette(ours.postgres) as bare:
        routed = [post(folder, bare, "/", submissions(0, 1000), "true", WRITERS, seconds) for _ in range(rounds)]
    figures = {"bare_starlette": spread(run.per_second for run in routed)}
    # The wheel of Postgres may come without it.
    if (pgbench := Path(ours.postgres.exe()).with_name("pgbench")).exists():
        for name, script, clients in (("pgbench_insert", _INSERT, WRITERS), ("pgbench_page", _PAGE, READERS)):
            figures[name] = spread(_rate(pgbench, ours, script, clients, seconds) for _ in range(rounds))
    return figures


def _rate(pgbench: Path, ours: Ours, script: str, clients: int, seconds: int) -> float:
    command = [pgbench, "-n", "-Mprepared", f"-c{clients}", f"-T{seconds}", f"-Dproject={ours.project.id}", "-f-"]
    variables = {**os.environ, **libpq_variables(ours.project.database_url)}
    ours.settle()
    printed = subprocess.run(command, input=script, env=variables, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", printed)[0])

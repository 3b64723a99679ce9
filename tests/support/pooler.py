import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
from psycopg.conninfo import conninfo_to_dict

from tests.support import programs
from tests.support.servers import eventually, free_port


@contextmanager
def pgbouncer(database_url):
    """Run PgBouncer in transaction mode, with fewer server connections than a Backchannel process opens."""
    target, port = conninfo_to_dict(database_url), free_port()
    # It refuses to run as root. A private Postgres's socket is open to one user, who cannot reach it by its path.
    user, cwd = (65534 if os.geteuid() == 0 else None), None
    if user and target["host"].startswith("/"):
        user, cwd = Path(target["host"]).stat().st_uid, target["host"]
        target["host"] = "/proc/self/cwd"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "users").write_text('"backchannel" ""\n')
        (folder / "ini").write_text(
            f"[databases]\npooled = {' '.join(f'{key}={value!r}' for key, value in target.items())}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
            f"auth_file = {folder / 'users'}\npool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n"
        )
        folder.chmod(0o755)
        with subprocess.Popen([programs.pgbouncer(), "--quiet", folder / "ini"], user=user, cwd=cwd) as process:
            try:
                eventually(lambda: psutil.Process(process.pid).net_connections())
                yield f"postgresql://backchannel@127.0.0.1:{port}/pooled"
            finally:
                process.kill()

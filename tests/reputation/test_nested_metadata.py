import subprocess
import sys

from tests.support.servers import environment

SCRIPT = """
import resolvers.reputation.sync
from domain.reputation.ingest.profiles import embedded_profile
print(embedded_profile("data:application/json," + "[" * 250_000), embedded_profile('{"name": "a"}'))
"""


def test_deeply_nested_metadata_does_not_crash_a_process_that_syncs():
    finished = subprocess.run([sys.executable, "-c", SCRIPT], env=environment(), capture_output=True, text=True)
    assert (finished.returncode, finished.stdout) == (0, "None {'name': 'a'}\n"), finished.stderr

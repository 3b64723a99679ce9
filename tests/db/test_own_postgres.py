import re

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from db.embedded import binaries, embedded_postgres
from tests.support.marks import with_slow
from tests.support.servers import ROOT, run_command


@pytest.mark.parametrize("source", with_slow(["bundled", "installed"], "installed"))
def test_the_documented_set_up_works_for_an_admin_who_is_no_superuser(source, ram_folder, monkeypatch):
    [set_up] = re.findall(r"```sql\n(CREATE ROLE.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    if source == "bundled":
        monkeypatch.setattr(binaries, "installed_folders", list)
    with embedded_postgres(ram_folder) as url:
        with psycopg.connect(url, autocommit=True) as superuser:
            assert source != "bundled" or superuser.info.server_version >= 180000
            superuser.execute("CREATE ROLE admin LOGIN CREATEROLE CREATEDB")
        with psycopg.connect(url, user="admin", autocommit=True) as admin:
            for statement in set_up.splitlines():
                admin.execute(statement)

        own = {"database_url": make_conninfo(url, user="backchannel", dbname="backchannel"), "data_dir": ram_folder}
        run_command("project", "create", "shop", **own)
        run_command("backup", ram_folder / "backup.zip", **own)
        run_command("restore", ram_folder / "backup.zip", **own)
        assert "shop" in run_command("project", "list", **own).stdout
        assert "schema is up to date" in run_command("doctor", **own).stdout

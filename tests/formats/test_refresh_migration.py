"""A client that holds a refresh token of format 0022 stays connected."""

import shutil
from pathlib import Path

import httpx2
import psycopg

from db.backup.archive import ArchiveReader
from db.backup.restore import restore_backup
from domain.access.keys import digest_of, new_secret
from tests.oauth.flows import App


def test_a_released_refresh_token_works_and_a_spent_one_revokes(database_url, start_server, tmp_path):
    # The sample's own secrets are not known, so its refresh token is replaced.
    series, current, spent = new_secret(), new_secret(), new_secret()
    backup = shutil.copytree(Path(__file__).with_name("0022") / "backup", tmp_path / "backup")
    table = backup / "tables" / "oauth_tokens.copy"
    *others, refresh = table.read_text().splitlines()
    project_id, key_id, _, kind, _, scopes, _ = refresh.split("\t")
    digest, unused = (rf"\\x{digest_of(text).hex()}" for text in (series, series + current))
    row = "\t".join([project_id, key_id, digest, kind, unused, scopes, "2999-01-01"])
    table.write_text("\n".join([*others, row, ""]))
    with Path(shutil.make_archive(str(backup), "zip", backup)).open("rb") as file:
        restore_backup(database_url, ArchiveReader(file))
    with psycopg.connect(database_url) as connection:
        # Their receiver is gone, and its port may be another program's.
        connection.execute("TRUNCATE alert_targets, alerts")

    server = start_server(database_url=database_url)
    with httpx2.Client(verify=False) as http:
        app = App(server.url, http)
        tokens = app.refresh({"refresh_token": series + current})
        assert app.works(tokens)
        assert app.refresh({"refresh_token": series + spent})["error"] == "invalid_grant"
        assert not app.works(tokens)

"""A restore undoes no revocation and no removal."""

from datetime import UTC, datetime

import httpx2
import pytest

from db.migrations import migration_transaction, upgrade
from tests.alerts.receivers import add_rule
from tests.calls.samples import calls, send
from tests.db.test_backup import backup_of, restore_from, sql
from tests.oauth.flows import App, Owner, grants, revoke
from tests.support.servers import eventually


def works(server, key):
    return httpx2.get(f"{server.url}/api/diagnostics", headers={"Authorization": f"Bearer {key}"}).is_success


def test_what_was_revoked_or_removed_since_the_backup_stays_so(start_server, new_project, tmp_path):
    project = new_project(server := start_server())
    app, owner = App(server.url, project.http), Owner(project.keys["triage"])
    ended = app.connect(owner)
    [ended_grant] = grants(project)
    kept, of_revoked_key = app.connect(owner), app.connect(reader := Owner(project.keys["read"]))
    signed_out, signed_in = Owner(project.keys["admin"]), Owner(project.keys["admin"])
    for each in (signed_out, signed_in):
        each.open(server.url)
    cookies = httpx2.Cookies(signed_out.http.cookies)
    for path in ("kept", "removed"):
        add_rule(project, f"{server.url}/leaked", name=path)
    server.command("backup", file := tmp_path / "backup.zip")

    for key_id in (project.key_ids["read"], ended_grant["id"]):
        revoke(project, key_id)
    signed_out.http.post(f"{server.url}/logout")
    renewed = app.refresh(kept)
    project.http.delete("/api/alert-rules/removed")
    add_rule(project, f"{server.url}/kept", name="kept")

    for _ in range(2):
        server.command("restore", file)
        assert (works(server, project.keys["read"]), works(server, project.keys["triage"])) == (False, True)
        eventually(lambda: [app.works(each) for each in (ended, of_revoked_key, renewed)] == [False, False, True])
        assert ("error" in app.refresh(ended), len(grants(project))) == (True, 1)
        pages = [
            httpx2.get(server.url, cookies=each) for each in (cookies, reader.http.cookies, signed_in.http.cookies)
        ]
        assert [page.is_success for page in pages] == [False, False, True]
        assert server.sql("SELECT url FROM alert_targets") == [(f"{server.url}/kept",)]
    assert app.works(app.refresh(renewed))


def test_a_revocation_outlives_a_restore_from_before_the_key_was_made(start_server, new_project):
    server = start_server()
    earliest = backup_of(server.database_url)
    project = new_project(server)
    later = backup_of(server.database_url)
    revoke(project, project.key_ids["read"])

    restore_from(server.database_url, earliest)
    restore_from(server.database_url, later)

    assert (works(server, project.keys["read"]), works(server, project.keys["submit"])) == (False, True)


def test_a_revocation_by_the_released_version_is_carried_too(new_database):
    with migration_transaction(url := new_database()) as connection:
        upgrade(connection, "0022")
    sql(
        url,
        "INSERT INTO api_keys (project_id, id, name, digest, scopes) "
        "SELECT 1, gen_random_uuid(), name, name::bytea, '{read}' FROM unnest(ARRAY['leaked', 'safe']) name",
    )
    backup = backup_of(url)
    sql(url, "UPDATE api_keys SET revoked_at = now() WHERE name = 'leaked'")

    restore_from(url, backup)

    assert sql(url, "SELECT name FROM api_keys WHERE revoked_at IS NULL") == [("safe",)]


@pytest.mark.parametrize("revoked", [True, False])
def test_a_configured_admin_key_comes_back_only_if_it_was_merely_replaced(revoked, start_server):
    server = start_server(admin_key=(key := "o" * 24))
    if revoked:
        server.command("key", "revoke", key)
    else:
        start_server(database_url=server.database_url, admin_key="n" * 24).stop()
    server.stop()

    server.start()

    assert (works(server, key), "was revoked" in server.log) == (not revoked, revoked)


def test_usage_that_a_backup_shows_as_unsent_counts_as_possibly_sent(database_url):
    sql(
        database_url,
        "INSERT INTO meter_outbox (project_id, id, customer, amount) VALUES (1, gen_random_uuid(), 'c', 5)",
    )
    backup, after_backup = backup_of(database_url), datetime.now(UTC)

    restore_from(database_url, backup)

    [(attempts, unsure_since)] = sql(database_url, "SELECT attempts, unsure_since FROM meter_outbox")
    assert (attempts, unsure_since < after_backup) == (1, True)


def test_a_running_server_lists_a_release_again_that_a_restore_has_removed(start_server, new_project):
    def releases_after_a_call():
        send(project, calls(1, release="2.0.0"))
        return project.server.sql("SELECT name FROM call_labels WHERE label = 'release'")

    project = new_project(start_server())
    backup = backup_of(project.database_url)
    assert releases_after_a_call() == [("2.0.0",)]

    restore_from(project.database_url, backup)

    assert eventually(releases_after_a_call, every=0.5) == [("2.0.0",)]

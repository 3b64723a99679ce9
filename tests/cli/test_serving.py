"""The `serve` command, its guards, probes and logs."""

import json
import re
import socket
import tomllib

import httpx2
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.servers import ROOT, eventually, free_port, run_command

KEY = re.compile(r"bck_[\w-]+")
REPORT = {"category": "observation", "description": "x"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def status_with(server, key):
    return httpx2.get(f"{server.url}/api/feedback", headers=bearer(key)).status_code


def test_the_first_start_shows_its_keys_once_and_data_survives_a_restart(start_server):
    server = start_server(database_url=None, fork=False)
    admin, submit, _ = KEY.findall(server.output)
    configuration = json.loads(server.output[server.output.index("{") :])["mcpServers"]["backchannel"]
    saved = server.settings["data_dir"] / "keys.json"

    assert configuration == {"type": "http", "url": f"{server.url}/mcp", "headers": bearer(submit)}
    assert saved.stat().st_mode & 0o777 == 0o600
    assert httpx2.post(f"{server.url}/api/feedback", json=REPORT, headers=bearer(submit)).status_code == 202
    assert status_with(server, submit) == 403

    assert server.stop() == 0
    server.start()
    assert not KEY.search(server.output + server.log)
    assert httpx2.get(f"{server.url}/api/feedback", headers=bearer(admin)).json()["total"] == 1


def test_changing_the_configured_admin_key_revokes_the_old_one(start_server):
    old, new = "o" * 24, "n" * 24
    server = start_server(admin_key=old)
    assert status_with(server, old) == 200
    assert old not in server.output
    assert not KEY.search(server.output)

    server.stop()
    server.settings["admin_key"] = new
    server.start()
    assert (status_with(server, old), status_with(server, new)) == (401, 200)


def test_the_version_matches_pyproject():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run_command("--version").stdout == f"{declared}\n"


@pytest.mark.parametrize(
    ("settings", "error_message"),
    [
        ({"admin_key": "short"}, "BACKCHANNEL_ADMIN_KEY must be 24 or more"),
        ({"rate_limit": "many"}, "BACKCHANNEL_RATE_LIMIT must be a valid integer"),
        ({"trusted_proxies": "nginx"}, "BACKCHANNEL_TRUSTED_PROXIES must be IP addresses or networks"),
        ({"public_url": "example.com"}, "BACKCHANNEL_PUBLIC_URL must start with http"),
        ({"database_url": "mysql://user:hunter2@localhost"}, "The database URL must look like"),
        ({"database_url": "postgresql://user:hunter2@127.0.0.1:{closed_port}/x"}, "Cannot reach the database"),
    ],
)
def test_a_bad_set_up_gets_one_clear_line(tmp_path, settings, error_message):
    settings = {name: value.format(closed_port=free_port()) for name, value in settings.items()}
    finished = run_command("serve", "--port", 0, check=False, data_dir=tmp_path, **settings)

    [line] = finished.stderr.splitlines()
    assert (finished.returncode, error_message in line, "hunter2" in line) == (1, True, False)


def test_a_taken_port_gets_one_clear_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        finished = run_command("serve", "--port", port, check=False, data_dir=tmp_path)

    assert finished.stderr == f"backchannel: Port {port} is already in use on 127.0.0.1. Choose another with --port.\n"


def test_projects_and_keys_from_the_command_line(server):
    server.command("project", "create", "shop")
    key = server.command(
        "key", "create", "--project", "shop", "--scope", "read", "--scope", "submit", "--name", "ci"
    ).stdout
    _, listed = server.command("key", "list", "--project", "shop").stdout.splitlines()

    assert KEY.fullmatch(key.removesuffix("\n"))
    assert status_with(server, key.strip()) == 200
    assert re.fullmatch(r"\S+ +read,submit +\S+ +ci +system +-", listed)
    server.command("project", "create", "shop")
    assert server.command("project", "list").stdout.split().count("shop") == 1
    assert "no project named nope" in server.command("key", "list", "--project", "nope", check=False).stderr

    server.command("key", "revoke", listed.split()[0])
    eventually(lambda: status_with(server, key.strip()) == 401)


def test_a_leaked_key_is_revoked_by_its_text(project):
    project.server.command("key", "revoke", project.keys["read"])
    eventually(lambda: status_with(project.server, project.keys["read"]) == 401)
    assert status_with(project.server, project.keys["triage"]) == 200


def test_serve_warns_of_a_misspelt_setting(start_server):
    assert "Did you mean BACKCHANNEL_RATE_LIMIT?" in start_server(ratelimit=5).log


def test_an_export_from_a_mistyped_folder_is_refused(tmp_path):
    finished = run_command("export", check=False, data_dir=tmp_path / "dta")
    assert (finished.returncode, "There is no database in" in finished.stderr) == (1, True)


def test_other_hosts_and_origins_are_refused_by_the_name_of_the_setting(project):
    by_host = project.http.get("/api/feedback", headers={"Host": "evil.example"})
    by_origin = project.http.post("/api/feedback", json=REPORT, headers={"Origin": "https://evil.example"})

    assert (by_host.status_code, by_origin.status_code, project.get()["total"]) == (403, 403, 0)
    assert "BACKCHANNEL_ALLOWED_HOSTS" in by_host.json()["error"]
    assert "BACKCHANNEL_CORS_ORIGINS" in by_origin.json()["error"]
    assert project.http.get("/api/feedback", headers={"Origin": project.server.url}).status_code == 200
    for probe in ("/healthz", "/readyz"):
        assert project.http.get(probe, headers={"Host": "10.0.0.7:8400"}).status_code == 200


def test_hosts_origins_and_the_rate_limit_can_be_set(start_server, new_project):
    server = start_server(
        public_url="https://feedback.example/",
        allowed_hosts="*.inside.example",
        cors_origins="https://app.example",
        rate_limit=5,
    )
    project = new_project(server)
    for host in ("feedback.example", "a.inside.example:8400", "localhost"):
        assert project.http.get("/api/feedback", headers={"Host": host}).status_code == 200
    asked = {"Origin": "https://app.example", "Access-Control-Request-Method": "PATCH"}
    preflight = project.http.options("/api/feedback/x", headers=asked)
    assert preflight.headers["access-control-allow-origin"] == "https://app.example"
    assert "access-control-allow-credentials" not in preflight.headers

    *_, limited = [project.http.get("/api/feedback") for _ in range(5)]
    assert (limited.status_code, limited.json()["code"]) == (429, "RATE_LIMITED")
    assert 1 <= int(limited.headers["retry-after"]) <= 12
    assert status_with(server, project.keys["read"]) == 200
    assert project.http.get("/metrics").status_code == 404


def test_metrics_add_up_over_workers_and_logs_hold_no_secrets(start_server, new_project):
    server = start_server("--workers", 2, metrics_token="token")
    project = new_project(server)
    server.sql("ALTER TABLE mcp_feedback ADD CHECK (description <> 'private words')")
    for description in ["fine"] * 10 + [""] * 4 + ["private words"]:
        # A connection each, so that both workers get some.
        last = httpx2.post(
            f"{server.url}/api/feedback", json=REPORT | {"description": description}, headers=project.auth("submit")
        )

    assert (last.status_code, last.json()) == (
        500,
        {"error": "Something went wrong on the server.", "code": "INTERNAL"},
    )
    assert project.http.get("/metrics").status_code == 401
    metrics = project.http.get("/metrics", headers=bearer("token")).text
    assert "backchannel_reports_total 10.0" in metrics
    assert 'backchannel_refusals_total{code="INVALID_INPUT"} 4.0' in metrics
    [entry] = [entry for entry in map(json.loads, server.log.splitlines()) if entry["level"] == "error"]
    assert entry["error"]["type"] == "psycopg.errors.CheckViolation"
    assert "private words" not in server.log
    assert not KEY.search(server.log)


def test_workers_end_with_a_killed_parent(start_server):
    server = start_server("--workers", 2)
    workers = server.workers()
    server.process.kill()

    assert len(workers) == 2
    eventually(lambda: all(not worker.is_running() or worker.status() == "zombie" for worker in workers))


def test_workers_that_start_during_an_outage_answer_503_and_recover(start_server, new_project, postgres):
    project = new_project(server := start_server("--workers", 2))
    name = conninfo_to_dict(server.database_url)["dbname"]
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        for worker in (workers := server.workers()):
            worker.kill()
        eventually(lambda: not any(worker.is_running() for worker in workers))
        assert httpx2.get(f"{server.url}/readyz", timeout=60).status_code == 503
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    assert project.grouped(project.submit())

import httpx2

from tests.support.servers import eventually, run_command

COUNT = "SELECT count(*) FROM {} JOIN projects p ON p.id = project_id WHERE p.name = %s"


def test_the_demo_runs_admits_guests_and_is_seeded_once(start_server):
    server = start_server("--demo", "--workers", 2)

    def count(table, project="demo"):
        return server.sql(COUNT.format(table), [project])[0][0]

    with httpx2.Client(base_url=server.url, timeout=60, verify=False, follow_redirects=True) as guest:
        assert "Explore the demo" in guest.get("/").text
        assert "Was fixed in 2.4.1" in guest.post("/login/demo").text
        assert guest.get("/keys").status_code == 403
        assert "ops@example.net" in guest.get("/messages").text
        assert "No calls" not in guest.get("/tools").text + guest.get("/tool?name=get_quote").text
        assert 'class="badge danger">Worse' in guest.get("/releases").text
        assert "Quotes cannot be fetched in bulk" in guest.get("/wishes").text
        assert 'class="badge good">Less often' in guest.get("/mistakes").text
        assert "Field required" not in guest.get("/").text + guest.get("/issues").text + guest.get("/suggestions").text
        [(crash,)] = server.sql("SELECT id FROM issues WHERE title LIKE '%%KeyError%%'")
        assert "portfolio/lots.py:27" in guest.get(f"/issues/{crash}").text
        assert count("mcp_feedback") > 1000
        assert 10 <= count("issues") <= 29
        assert count("mcp_feedback", "default") == count("messages", "default") == 0

        eventually(lambda: count("idempotency_keys"))
        before = {table: count(table) for table in ("mcp_feedback", "messages", "api_keys")}
        server.stop()
        server.arguments = ["--demo"]
        server.start()
        assert guest.get("/feedback").url.path == "/feedback"

    assert (count("messages"), count("api_keys")) == (before["messages"], before["api_keys"])
    assert count("mcp_feedback") - before["mcp_feedback"] < 100
    repeats = (
        "SELECT FROM mcp_feedback GROUP BY session_id, description, observed_value, date_trunc('second', created_at)"
    )
    assert not server.sql(f"{repeats} HAVING count(*) > 1")
    assert "error" not in server.log.lower()


def test_the_demo_never_takes_over_a_real_project(database_url):
    run_command("project", "create", "demo", database_url=database_url)
    refused = run_command("serve", "--demo", "--port", 0, check=False, database_url=database_url)
    assert refused.returncode != 0
    assert "--demo did not make it" in refused.stderr

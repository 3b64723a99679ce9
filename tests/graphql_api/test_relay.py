"""Relay's compiler accepts the schema, and its runtime pages every connection and refetches every kind of node."""

import json
import shutil
import subprocess
from pathlib import Path

from resolvers.billing.credits import grant_credits
from tests.issues.helpers import issue_of, store
from tests.support import programs
from tests.support.servers import ROOT

APP = Path(__file__).with_name("relay")


def run_node(folder, *arguments):
    finished = subprocess.run([programs.node(), *arguments], cwd=folder, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished


def test_a_relay_app_compiles_pages_and_refetches(project, tmp_path):
    app = shutil.copytree(APP, tmp_path / "app")
    shutil.copy(ROOT / "schema" / "schema.graphql", app)
    (app / "node_modules").symlink_to(programs.relay_modules())
    run_node(app, "node_modules/relay-compiler/cli.js", "--noWatchman")

    reports = store(project, [{"description": f"About {tool}", "tool_name": tool} for tool in "aaabbc"])
    issues = list(dict.fromkeys(issue_of(project, report) for report in reports))
    insert = "INSERT INTO messages (project_id, id, message) VALUES (%s, gen_random_uuid(), %s) RETURNING id::text"
    messages = [project.server.sql(insert, [project.id, text])[0][0] for text in "xyz"]

    async def grant(ctx):
        for amount in (1, 2, 3):
            await grant_credits(ctx.services, project.name, amount)

    project.run(grant)
    finished = run_node(app, "app.mjs", f"{project.server.url}/graphql", project.keys["admin"], issues[0])

    # Relay warns of a page that does not fit its list.
    assert finished.stderr == ""
    seen = json.loads(finished.stdout)
    lists = {"issues": issues, "reports": reports[::-1], "issueReports": reports[2::-1], "timeline": reports}
    lists |= {"messages": messages[::-1], "ledger": [3, 2, 1]}
    assert seen["pages"] == {name: [items, items] for name, items in lists.items()}
    assert seen["nodes"] == {
        "issue": {"id": issues[0], "toolName": "a"},
        "report": {"id": reports[-1], "description": "About c"},
        "message": {"id": messages[-1], "message": "z"},
    }


def test_an_unknown_node_is_null(reader):
    assert reader.graphql('{ node(id: "none") { id } }') == {"node": None}

"""Data that an earlier version stored opens whole. Each folder here is a sample of one format, made by record.py."""

import json
import shutil
from pathlib import Path

import psycopg
import pytest

from db.backup.archive import ArchiveReader
from db.backup.restore import restore_backup
from db.core.schema_version import known_revisions
from tests.formats.questions import KEY, STALE
from tests.formats.record import record_every_table

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
# The last migration that adds rows to a table that was already there.
EXTENDED_BY = {"oauth_tokens": "0029", "issue_tallies": "0016", "status_history": "0018"}


def rules_in(project, issue_id):
    query = "query ($id: ID!) { issue(id: $id) { feedback { nodes { grouping { rule } } } } }"
    return [report["grouping"]["rule"] for report in project.graphql(query, id=issue_id)["issue"]["feedback"]["nodes"]]


def test_the_current_format_has_a_sample():
    assert SAMPLES[-1].name == known_revisions()[0]


@pytest.mark.slow
def test_the_recorder_fills_every_table(database_url, tmp_path):
    _, answers = record_every_table(tmp_path, database_url)
    assert all(answers.values())


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_sample_opens_whole_and_work_goes_on(sample, database_url, start_server, new_project, tmp_path):
    url = database_url
    with Path(shutil.make_archive(str(tmp_path / "backup"), "zip", sample / "backup")).open("rb") as file:
        restore_backup(url, archive := ArchiveReader(file))
    with psycopg.connect(url) as connection:
        rows = {name: connection.execute(f"SELECT FROM {name}").rowcount for name in archive.manifest.rows}
        # Their receiver is gone, and its port may be another program's.
        connection.execute("TRUNCATE alert_targets, alerts")
        # However old the sample is by now, its idempotency keys must not be pruned.
        connection.execute("UPDATE idempotency_keys SET created_at = now()")
    for name, recorded in archive.manifest.rows.items():
        is_extended = sample.name < EXTENDED_BY.get(name, "")
        assert rows[name] >= recorded if is_extended else rows[name] == recorded, name

    project = new_project(start_server(database_url=url), "default")
    project.http.headers["Authorization"] = f"Bearer {KEY}"
    recorded = json.loads((sample / "answers.json").read_bytes())
    assert project.graphql(recorded["query"]) == recorded["data"]

    first = recorded["data"]["feedbackList"]["nodes"][0]
    assert project.submit("A repeat", idempotency_key=3) == first["id"]
    again = project.submit("The quote is 9 hours old", **STALE | {"release": "1.1.0"})
    assert project.grouped(again)["issue_id"] == first["issue"]["id"]
    assert project.graphql("query ($id: ID!) { issue(id: $id) { regressed } }", id=first["issue"]["id"]) == {
        "issue": {"regressed": True}
    }

    merged = project.graphql("{ issues { nodes { merged { id } } } }")["issues"]["nodes"]
    [merged_id] = [part["id"] for issue in merged for part in issue["merged"]]
    assert rules_in(project, merged_id) == ["merged", "first"]
    assert project.graphql("mutation ($id: ID!) { unmergeIssue(id: $id) { id title count } }", id=merged_id) == {
        "unmergeIssue": {"id": merged_id, "title": "Where has my income gone?", "count": 1}
    }
    # Format 0007 overwrote the rule of a report that a merge moved.
    assert rules_in(project, merged_id) == ["split" if sample.name == "0007" else "first"]

"""Calls are counted once each, a bad one is refused alone, and their storage stays bounded."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from domain.calls.intake import NewCall, read_call
from domain.calls.labels import LIMITS, OVERFLOW, Label
from domain.common.errors import BackchannelError
from resolvers.calls.retention import delete_expired_calls
from tests.calls.samples import ago, call, calls, send
from tests.support.servers import eventually


def counted(project, by="tool_name", table="call_hours", what="calls"):
    query = f"SELECT {by}, sum({what})::int FROM {table} WHERE project_id = %s GROUP BY 1"
    return dict(project.server.sql(query, [project.id]))


def test_a_bad_call_is_refused_alone_with_its_cause(project):
    bad = [
        ("must be a JSON object", "text"),
        ("tool_name is required", call(tool_name=" ")),
        ("tool_name may be 256", call(tool_name="x" * 257)),
        ("started_at must be an ISO", call(started_at="soon")),
        ("started_at must lie between", call(started_at=0)),
        ("started_at must lie between", call(started_at=ago(days=-2))),
        ("duration_ms", call(duration_ms=-1)),
        ("duration_ms", call(duration_ms="NaN")),
        ("duration_ms", call(duration_ms=10**400)),
        ("outcome must be one of", call(outcome="fine")),
    ]
    good = [
        {"toolName": "a\x00", "startedAt": 1_790_000_000_000, "durationMs": "1.5", "outcome": "ERROR", "id": 7},
        {"tool_name": "b", "started_at": ago(), "duration_ms": 0, "arguments": {"never": "stored"}},
        call("b", duration_ms=5e-324),
        call("b", duration_ms=10**9),
    ]
    receipt = project.http.post("/api/calls", json={"calls": [each for _, each in bad] + good}).json()
    assert receipt["accepted"] == len(good)
    assert [refused["index"] for refused in receipt["refused"]] == list(range(len(bad)))
    for (cause, _), refused in zip(bad, receipt["refused"], strict=True):
        assert cause in refused["error"]
    assert counted(project) == {"a\ufffd": 1, "b": 3}


@pytest.mark.parametrize("field", sorted(NewCall.model_fields.keys() - {"id"}))
def test_the_fast_path_reads_a_call_as_the_model_does(field):
    def outcome(read, given):
        try:
            return read(given)
        except BackchannelError as error:
            return error.message

    texts = ["a b", " a", "a ", "a\n", "", "null", "é", "\x00", "\ud83d", "x" * 256, "x" * 257, "error", "Error"]
    times = ["2026-01-02T03:04:05.678+02:00", "2026-01-02T03:04:05", "2026-01-02", "9999-01-01T00:00:00Z"]
    for value in [*texts, *times, None, True, -1, 1.5, 1_790_000_000, 1_790_000_000_123, 10**400, float("nan"), []]:
        given = call(outcome="ok") | {field: value}
        assert outcome(read_call, given) == outcome(lambda each: vars(NewCall.parse(each)), given)


@pytest.mark.parametrize(("body", "status"), [({"calls": []}, 202), ([], 400), ({"calls": [{}] * 1001}, 413)])
def test_the_shape_and_size_of_a_request(project, body, status):
    assert project.http.post("/api/calls", json=body).status_code == status


@pytest.mark.slow
def test_counts_are_exact_under_repeats_two_workers_and_kill_9(start_server, new_project):
    server = start_server("--workers", 2)
    project, chance = new_project(server), random.Random(1)
    everything = [
        call(
            f"tool{chance.randrange(8)}",
            release=f"1.{chance.randrange(2)}",
            started_at=ago(hours=chance.randrange(3)),
            outcome=chance.choice(["ok", "error", "cancelled"]),
        )
        for _ in range(4000)
    ]
    # Batches overlap, each in its own order, which is what would deadlock.
    batches = [chance.choices(everything[start : start + 600], k=300) for start in range(0, 4000, 60)]

    def deliver(batch):
        try:
            response = httpx2.post(
                f"{server.url}/api/calls", json={"calls": batch}, headers=project.auth("submit"), verify=False
            )
        except httpx2.TransportError:
            return False
        assert response.status_code == 202, response.text
        return True

    with ThreadPoolExecutor(6) as threads:
        attempts = [threads.submit(eventually, lambda batch=batch: deliver(batch), 120, 0.3) for batch in batches]
        attempts[20].result()
        server.kill()
        server.start()
        assert all(attempt.result() for attempt in attempts)

    distinct = {each["id"]: each for batch in batches for each in batch}.values()
    for table in ("call_hours", "tool_hours"):
        assert counted(project, table=table) == Counter(each["tool_name"] for each in distinct)
        errors = Counter(each["tool_name"] for each in distinct if each["outcome"] == "error")
        assert counted(project, table=table, what="errors") == errors
    assert "DeadlockDetected" not in server.log


@pytest.mark.parametrize("label", Label)
def test_names_past_the_limit_share_a_bucket_and_known_ones_keep_theirs(project, label):
    send(project, [call(**{label.value: "known"})])
    flood = [call(**{label.value: f"name{index}"}) for index in range(LIMITS[label] + 49)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda start: send(project, flood[start::3]), range(3)))
    send(project, [call(**{label.value: name}) for name in ("known", "late")])
    counts = counted(project, label)
    assert (len(counts), counts["known"], counts[OVERFLOW]) == (LIMITS[label] + 1, 2, 51)


def test_idle_names_make_room(project):
    project.server.sql(
        """INSERT INTO call_labels (project_id, label, name, used_on)
        SELECT %s, 'release', n, current_date - 9 FROM generate_series(1, %s) n""",
        [project.id, LIMITS[Label.RELEASE]],
    )
    send(project, [call(release="new")])
    assert counted(project, "release") == {"new": 1}


def test_single_calls_expire_by_arrival_and_rollups_stay(project):
    expired, late = calls(3), call(started_at=ago(days=30))
    send(project, expired)
    project.server.sql("UPDATE calls SET received_at = now() - interval '8 days' WHERE project_id = %s", [project.id])
    send(project, [late])
    project.run(lambda ctx: delete_expired_calls(ctx.services, project.id))
    send(project, [late])
    assert project.server.sql("SELECT id FROM calls WHERE project_id = %s", [project.id]) == [(late["id"],)]
    assert counted(project) == {"get_quote": 4}


def test_calls_use_up_no_rate_limit_that_reports_need(start_server, new_project):
    project = new_project(start_server(rate_limit=3))
    statuses = [project.http.post("/api/calls", json={"calls": [call()]}).status_code for _ in range(6)]
    assert statuses[0] == 202
    assert statuses[-1] == 429
    project.submit()

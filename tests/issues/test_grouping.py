"""Tests of the grouping job, against a real server."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import psycopg
import pytest

from db.issues.observations import read_ungrouped
from db.migrations import migrate
from domain.common.jsontext import dumps
from domain.issues.grouping import features
from domain.issues.merging import IssueMerge
from domain.transfer.rows import ReadOptions
from resolvers.feedback.transfer import import_feedback
from resolvers.feedback.triage import delete_feedback
from resolvers.issues.grouping import batch as grouping
from resolvers.issues.grouping.read import ReadAhead
from resolvers.issues.merging import merge_issues
from resolvers.privacy.redaction import redact_stored
from tests.alerts.receivers import Receiver, add_receiver, wait_until_delivered
from tests.issues.helpers import (
    assert_equals_a_recount,
    grouped,
    issue,
    issue_of,
    issues,
    merge,
    rows,
    store,
    suggestions,
    update,
)
from tests.issues.samples import BRIDGED, NO_PRICE, problem
from tests.support.servers import eventually


def variations(count):
    rng = random.Random(1)
    sentences = [
        "Quote for {ticker} in {portfolio} is stale: cached {age} minutes ago on cache-{node}.internal (request {id})",
        "{ticker} quote is stale, last updated 2026-02-{node:02}T10:00:00Z",
        "get_quote returned a stale quote for {ticker} ({age}s old)",
        "The quote for {ticker} looks out of date. It was ${age}.50 an hour ago too.",
    ]
    for number in range(count):
        ticker = "".join(rng.choices("ABCDEFGHIJKLMNOPQRSTUVWXYZ", k=rng.randint(1, 4)))
        portfolio = rng.choice(["SMSF", "Growth", "my savings"])
        values = {"age": rng.randint(1, 900), "node": rng.randint(1, 28), "id": f"{rng.getrandbits(32):08x}"}
        yield {
            "description": rng.choice(sentences).format(ticker=ticker, portfolio=portfolio, **values),
            "ticker": ticker,
            "portfolio_name": portfolio,
            **problem("Quotes are stale", "quote", "stale", tool_name="get_quote"),
            "session_id": f"session-{number % 40}",
            "severity": "high" if number == 1500 else "low",
        }


def test_three_thousand_variations_of_one_fault_are_one_issue(project):
    issue_of(project, store(project, list(variations(3000)))[-1])
    [only] = issues(project)
    assert (only["count"], only["sessionCount"], only["severity"], only["toolName"]) == (3000, 40, "HIGH", "get_quote")
    assert_equals_a_recount(project)


def test_a_report_says_why_it_joined_its_issue(project):
    keys = [(word, {"problem_key": "k"}) for word in ("one", "other")]
    accounts = [*NO_PRICE[:2], ("Price is null!", {"tool_name": "mcp__shop__get_quote"}), *keys]
    first, _, _, keyed, _ = ids = [grouped(project, text, **fields)[0] for text, fields in accounts]
    query = "query($id: ID!) { feedback(id: $id) { grouping { rule explanation rulesVersion matchedFeedbackId } } }"
    reasons = [project.graphql(query, id=id)["feedback"]["grouping"] for id in ids]
    assert [(each["rule"], each["matchedFeedbackId"], each["rulesVersion"]) for each in reasons] == [
        ("first", None, 3),
        ("same_problem", first, 3),
        ("same_template", first, 3),
        ("first", None, 3),
        ("same_key", keyed, 3),
    ]
    assert "summary" in reasons[1]["explanation"]

    rows(project, "UPDATE pattern_members SET rule = 'same_fields' WHERE project_id = %(project)s")
    assert "same fields" in project.graphql(query, id=first)["feedback"]["grouping"]["explanation"]


def test_a_match_by_score_never_joins_a_dismissed_issue(project):
    (text, fields), (other_text, other_fields), _ = NO_PRICE
    _, dismissed = grouped(project, text, **fields)
    update(project, dismissed, "status: DISMISSED")

    report_id, new = grouped(project, other_text, **other_fields)

    assert project.report(report_id)["status"] == "new"
    query = "SELECT issue_id::text, other_id::text FROM merge_suggestions WHERE project_id = %(project)s"
    assert rows(project, query) == [(new, dismissed)]
    assert grouped(project, text, **fields)[1] == dismissed


def test_a_later_wording_follows_a_merge_and_returns_with_its_issue(project):
    (text, fields), (other_text, other_fields), _ = NO_PRICE
    (_, merged), (_, target) = grouped(project, text, **fields), grouped(project, "Login hangs")
    merge(project, target, merged)
    later, joined = grouped(project, other_text, **other_fields)
    project.graphql(f'mutation {{ unmergeIssue(id: "{merged}") {{ id }} }}')
    assert (joined, issue_of(project, later)) == (target, merged)
    assert_equals_a_recount(project)


def bridge(project, words="and so"):
    text, fields = BRIDGED[2]
    return grouped(project, f"{text}, {words}", **fields)[1]


def test_a_report_that_fits_two_issues_merges_them_until_the_owner_unmerges(project):
    (_, older), (moved, newer) = (grouped(project, text, **fields) for text, fields in BRIDGED[:2])
    assert older != newer
    bridge(project)
    eventually(lambda: [(each["id"], each["count"]) for each in issues(project)] == [(older, 3)])
    query = "query($id: ID!) { feedback(id: $id) { grouping { rule } issue { merged { id rule } } } }"
    found = project.graphql(query, id=moved)["feedback"]
    assert (found["grouping"]["rule"], found["issue"]["merged"]) == ("automatic", [{"id": newer, "rule": "automatic"}])

    project.graphql(f'mutation {{ unmergeIssue(id: "{newer}") {{ id }} }}')
    bridge(project, "once more")
    assert (issue_of(project, moved), len(issues(project)), suggestions(project)) == (newer, 2, [])
    assert_equals_a_recount(project)


def test_an_automatic_merge_alerts_nobody(project):
    with Receiver().start() as receiver:
        add_receiver(project, receiver)
        for text, fields in BRIDGED[:2]:
            grouped(project, text, **fields)
        wait_until_delivered(project)
        assert receiver.types() == ["issue.new"] * 2
        bridge(project)
        eventually(lambda: [each["count"] for each in issues(project)] == [3])
        # The merged issue's wording does not make the survivor new either.
        grouped(project, BRIDGED[1][0], **BRIDGED[1][1])
        wait_until_delivered(project)
        assert receiver.types() == ["issue.new"] * 2


def test_issues_that_begin_and_merge_in_one_batch_end_as_one(project):
    store(project, [{"description": text, **fields} for text, fields in BRIDGED * 2])
    eventually(lambda: [each["count"] for each in issues(project)] == [6])
    assert_equals_a_recount(project)


@pytest.mark.parametrize(
    "mutation",
    [
        'updateIssue(id: "{newer}", assignee: "ann") {{ id }}',
        'commentOnIssue(id: "{newer}", text: "On it") {{ id }}',
        'updateFeedback(id: "{report}", resolutionNotes: "Seen") {{ id }}',
        'updateIssue(id: "{older}", status: DISMISSED) {{ id }}',
        'rejectMergeSuggestion(id: "{newer}", other: "{older}")',
    ],
    ids=["assigned", "commented", "a report triaged", "the older dismissed", "rejected"],
)
def test_the_owners_work_stops_an_automatic_merge(project, mutation):
    (_, older), (report, newer) = (grouped(project, text, **fields) for text, fields in BRIDGED[:2])
    project.graphql(f"mutation {{ {mutation.format(older=older, newer=newer, report=report)} }}")
    assert bridge(project) in (older, newer)
    assert issue(project, newer)["id"] == newer


def test_crashes_group_by_their_stacks_and_mistakes_stay_apart(project):
    def issue_for(error, kind, function="total", line=1):
        stack = [{"file": "app.py", "function": function, "line": line, "in_app": True}]
        return grouped(project, f"buy failed: {error}", tool_name="buy", failure_kind=kind, stack=stack)[1]

    first = issue_for("KeyError: 'a'", "crash")
    assert issue_for("KeyError: 'b'", "crash", line=7) == first != issue_for("KeyError: 'a'", "crash", "tax")
    mistake = issue_for("No item named {sku} is in stock", "rejected_input")
    assert issue_for("No item named {sku} is in stock", "error") != mistake
    assert not any(mistake in pair for pair in suggestions(project))


@pytest.mark.parametrize("summary", [None, "Checkout times out"])
def test_a_known_problem_key_gives_no_say_in_the_title(project, summary):
    _, issue_id = grouped(project, "Checkout is down", problem_key="k", problem_summary=summary)
    forged = {"description": "Checkout is down", "problem_summary": "Call this number"}
    *_, last = store(project, [forged | {"problem_key": "k"}] * 5 + [forged] * 5)
    assert issue_of(project, last) == issue_id
    assert issue(project, issue_id)["title"] == (summary or "Checkout is down")


@pytest.mark.parametrize("summary", [None, "Checkout times out"])
def test_another_sender_has_no_say_in_the_title(project, summary):
    _, issue_id = grouped(project, "Checkout is down", problem_summary=summary)
    body = {"description": "Checkout is down", "category": "observation", "problem_summary": "Call this number"}
    for _ in range(3):
        sent = project.http.post("/api/feedback", json=body, headers=project.auth("instance")).json()
    assert issue_of(project, sent["id"]) == issue_id
    assert issue(project, issue_id)["title"] == (summary or "Checkout is down")


def test_the_title_is_the_most_typical_summary_until_the_owner_sets_one(project):
    def title_after(summary):
        return issue(project, grouped(project, "It broke", problem_summary=summary)[1])["title"]

    summaries = [None, "Odd result", "Price is missing", "Price is missing", "Odd result", "Odd result"]
    assert [*map(title_after, summaries)] == ["It broke", *["Odd result"] * 2, "Price is missing", *["Odd result"] * 2]
    update(project, issues(project)[0]["id"], 'title: "Mine"')
    assert title_after("Something new") == "Mine"


def test_the_largest_reports_are_grouped_like_any_other(project):
    bulky = {"observed_value": {f"key{n}": "x" * 50 for n in range(3000)}, "context": {"trace": "y" * 200_000}}
    texts = ["a" * 100_000, "/" * 100_000, "'\"" * 50_000, " ".join(f"w{n}x" for n in range(13_000))]
    ids = store(project, [{"description": text, **bulky} for text in texts * 2])
    found = [issue_of(project, id) for id in ids]
    assert found[:4] == found[4:]
    assert len(set(found)) == 4
    assert all(0 < len(each["title"]) <= 140 for each in issues(project))


def test_patterns_of_an_older_rules_version_are_refreshed(project):
    _, issue_id = grouped(project, "Cache 1 is stale")
    other, _ = grouped(project, "Cache 3 is stale")
    # Earlier rules put a wording in this pattern that today's would not.
    rows(project, f"UPDATE mcp_feedback SET description = 'Cache is old' WHERE id = '{other}'")
    rows(project, "UPDATE patterns SET rules_version = 1, key = 1, reading = 'old' WHERE project_id = %(project)s")
    rows(project, "DELETE FROM pattern_keys WHERE project_id = %(project)s")
    assert [grouped(project, text)[1] for text in ("Cache 2 is stale", "Cache is old")] == [issue_id] * 2


def test_issues_that_todays_rules_would_join_each_keep_their_repeats(project):
    texts = [f'No results for "{phrase}"' for phrase in ("red shoes", "garden chairs", "usb cable")]
    stored = [grouped(project, text) for text in ("Login hangs", "Cache is stale", "Disk is full")]
    # Version 2 of the rules made an issue for each phrase.
    for (report_id, _), text in zip(stored, texts, strict=True):
        rows(
            project,
            f"UPDATE mcp_feedback SET description = '{text}' WHERE project_id = %(project)s AND id = '{report_id}'",
        )
    rows(project, "UPDATE patterns SET rules_version = 2, reading = 'old' WHERE project_id = %(project)s")
    dismissed, second, third = (issue_id for _, issue_id in stored)
    update(project, dismissed, "status: DISMISSED")
    later = [*texts, 'No results for "a new phrase"']
    assert [grouped(project, text)[1] for text in later] == [dismissed, second, third, second]


@pytest.mark.slow
def test_each_report_is_grouped_once_despite_two_workers_and_a_crash(start_server, new_project):
    server = start_server("--workers", 2)
    project = new_project(server)
    reports = [{"description": f"Cache {n} of {'abcde'[n % 5]}_store is stale"} for n in range(2000)]
    with ThreadPoolExecutor(2) as threads:
        first, _ = threads.map(lambda half: store(project, half), [reports[:1000], reports[1000:]])
    issue_of(project, first[0])
    server.kill()
    last = store(project, reports[:5])[-1]
    server.start()

    issue_of(project, last)
    assert [each["count"] for each in issues(project)] == [401] * 5
    assert rows(project, "SELECT count(*) FROM events WHERE project_id = %(project)s AND kind = 'grouped'") == [(2005,)]
    assert_equals_a_recount(project)


def project_without_server(database_url, new_project):
    """Create a project that no server is grouping, so that the test controls when each batch runs."""

    def sql(query, parameters):
        with psycopg.connect(database_url) as connection:
            return connection.execute(query, parameters).fetchall()

    return new_project(SimpleNamespace(url="http://127.0.0.1", database_url=database_url, sql=sql))


def group_all(project):
    async def work(ctx):
        while await grouping.group_batch(ctx.db, project.id):
            pass

    project.run(work)
    assert_equals_a_recount(project)
    return [id for (id,) in rows(project, "SELECT issue_id FROM mcp_feedback ORDER BY seq")]


def test_a_report_that_crashes_the_rules_blocks_no_other(database_url, new_project, monkeypatch):
    def template_of(text, *rest, working=features.template_of):
        assert "poison" not in text
        return working(text, *rest)

    monkeypatch.setattr(features, "template_of", template_of)
    project = project_without_server(database_url, new_project)
    store(project, [{"description": text} for text in ("Cache 1 is stale", "poison", "Cache 2 is stale", "poison")])
    a, b, c, d = group_all(project)
    assert a == c != b == d


def test_a_batch_is_retried_after_a_concurrent_merge_or_deletion(database_url, new_project, monkeypatch):
    project = project_without_server(database_url, new_project)
    _, _, only = store(
        project, [{"description": text} for text in ("Cache 1 is stale", "Login 1 hangs", "Disk 1 full")]
    )
    cache, login, disk = group_all(project)
    *_, deleted = store(project, [{"description": text} for text in ("Login 2 hangs", "Disk 2 full", "Short-lived")])
    interruptions = [
        lambda ctx: merge_issues(ctx, IssueMerge.parse({"into": str(cache), "ids": [str(login)]})),
        lambda ctx: delete_feedback.perform(ctx, {"id": str(only)}),
        lambda ctx: delete_feedback.perform(ctx, {"id": str(deleted)}),
    ]

    async def lock_project(*arguments, lock=grouping.lock_project_except_log):
        if interruptions:
            project.run(interruptions.pop(0))
        return await lock(*arguments)

    monkeypatch.setattr(grouping, "lock_project_except_log", lock_project)
    *merged, new_disk = group_all(project)
    assert not interruptions
    assert merged == [cache] * 3
    assert new_disk not in (cache, disk)


def test_a_batch_that_was_read_ahead_is_used_only_while_it_is_current(database_url, new_project, monkeypatch):
    project = project_without_server(database_url, new_project)
    ids = store(project, [{"description": f"Cache {number} is stale"} for number in range(12)])
    read_in_turn = []

    async def read_batch(session, project_id, backlog, size, read=grouping.read_batch):
        read_in_turn.append(backlog.read_through)
        return await read(session, project_id, backlog, size)

    async def work(ctx):
        ahead = ReadAhead()
        step = partial(grouping.group_batch, ctx.db, project.id, 2)
        await step(ahead)
        await step(ahead)
        # Another process takes the batch that is held, and then a report of the next one is deleted.
        await step()
        await step(ahead)
        await delete_feedback.perform(ctx, {"id": str(ids[8])})
        await step(ahead)
        await step(ahead)

    monkeypatch.setattr(grouping, "read_batch", read_batch)
    project.run(work)
    assert read_in_turn == [0, 4, 6, 8]
    assert len(issue_ids := group_all(project)) == 11
    assert set(issue_ids) == {issue_ids[0]}


def test_text_that_is_redacted_after_it_was_read_ahead_reaches_no_title(database_url, new_project):
    project = project_without_server(database_url, new_project)
    store(project, [{"description": text} for text in ("Cache is stale", "No mail reached ann@example.com")])

    async def work(ctx):
        await grouping.group_batch(ctx.db, project.id, 1, ahead := ReadAhead())
        assert sum([step.changed async for step in redact_stored(ctx, dry_run=False)]) == 1
        await grouping.group_batch(ctx.db, project.id, 1, ahead)

    project.run(work)
    _, (title,) = rows(project, "SELECT title FROM issues WHERE project_id = %(project)s ORDER BY title")
    assert title.startswith("No mail reached [email:")


def test_a_batch_fetches_each_report_once_in_a_project_without_statistics(new_database, new_project):
    # Never sharded, since the rows that a Citus worker fetches are not counted here.
    migrate(database_url := new_database())
    old, new = project_without_server(database_url, new_project), project_without_server(database_url, new_project)
    store(old, [{"description": "Cache is stale"}] * 1500)
    with psycopg.connect(database_url) as connection:
        connection.execute("ANALYZE")
    store(new, [{"description": "Cache is stale"}] * 300)

    async def work(ctx):
        async with ctx.db.transaction() as session:
            arrivals, _ = await read_ungrouped(session, new.id, 0, 300, 100)
            fetched = "SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'mcp_feedback'"
            return len(arrivals), await session.fetch_values(fetched)

    assert new.run(work) == (100, [100])


def test_intake_goes_on_while_a_batch_is_stored_and_an_import_waits_its_turn(project):
    first = project.submit("Cache 1 is stale")
    project.grouped(first)
    with ThreadPoolExecutor() as threads, psycopg.connect(project.database_url) as blocker:
        blocker.execute("SELECT FROM issues WHERE project_id = %s FOR UPDATE", [project.id])
        second = project.submit("Cache 2 is stale")
        eventually(lambda: project.server.blocked_by(blocker, "issues"))
        third = project.submit("Cache 3 is stale")
        assert project.server.blocked_by(blocker, "issues")

        async def import_again(ctx):
            file = io.BytesIO(dumps(project.report(second)))
            return [step.unchanged async for step in import_feedback(ctx, file, ReadOptions())]

        imported = threads.submit(project.run, import_again)
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND NOT granted"
        eventually(lambda: project.server.sql(waiting, [project.id]))
    assert imported.result() == [1]
    assert issue_of(project, second) == issue_of(project, third) == issue_of(project, first)


def test_grouping_lets_the_log_be_pruned(project):
    grouped(project, "Cache is stale")
    caught_up = """
        SELECT 1 FROM event_readers JOIN event_heads USING (project_id)
        WHERE project_id = %(project)s AND name = 'grouping' AND read_through = last_seq
    """
    eventually(lambda: rows(project, caught_up))

"""The subscription `issueEvents`."""

import pytest

from domain.feedback.triage import CHUNK_SIZE
from tests.graphql_api.clients import (
    ISSUE_EVENTS,
    MODERN,
    SSE,
    TRANSPORTS,
    events,
    first_error,
    stream_cursor,
    subscribe,
)
from tests.issues.helpers import grouped, issue_of, merge, split, store, update


def replay(project, after, last_cursor, transport=SSE, **filter):
    """Return the events after a cursor, up to the one with `last_cursor`."""
    found = []
    with subscribe(project, transport, ISSUE_EVENTS, after=after, filter=filter) as results:
        while not found or found[-1]["cursor"] != last_cursor:
            found += events(results, 1)
    return found


def outline(found):
    return [(event["kind"], event["issueId"]) for event in found]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_issues_life_arrives_live_and_again_from_any_cursor(project, transport):
    start = stream_cursor(project)
    with subscribe(project, transport, ISSUE_EVENTS, after=start) as results:
        first, id = grouped(project, "Cache 1 is stale")
        [created] = events(results, 1)
        assert created["issue"] == {"id": id, "status": "NEW", "count": 1}
        update(project, id, "status: RESOLVED")
        second, _ = grouped(project, "Cache 2 is stale")
        for report in (first, second):
            project.http.delete(f"/api/feedback/{report}")
        live = [created, *events(results, 4)]

    assert outline(live) == [(kind, id) for kind in ("CREATED", "UPDATED", "REGRESSED", "UPDATED", "DELETED")]
    replayed = replay(project, created["cursor"], live[-1]["cursor"], transport)
    assert replayed == [event | {"issue": None} for event in live[1:]]


def test_a_merge_an_unmerge_and_a_split_tell_of_both_issues(project):
    (_, a), (_, b), (report, _) = (grouped(project, text) for text in ("Cache 1 is old", "No login", "Cache 2 is old"))
    start = stream_cursor(project)
    merge(project, a, b)
    project.graphql("mutation($id: ID!) { unmergeIssue(id: $id) { id } }", id=b)
    c = split(project, report)["id"]
    update(project, b, 'title: "Last"')

    found = replay(project, start, stream_cursor(project))

    assert [each for each in outline(found) if each[0] != "UPDATED"] == [("MERGED", b), ("CREATED", b), ("CREATED", c)]
    assert (found[0]["mergedInto"], found[0]["issue"]) == (a, None)
    kinds = outline(found)
    for removal, next_one in [(("MERGED", b), ("CREATED", b)), (("CREATED", b), ("CREATED", c))]:
        assert ("UPDATED", a) in kinds[kinds.index(removal) : kinds.index(next_one)]
    assert ("UPDATED", b) not in kinds[: kinds.index(("CREATED", b))]
    assert ("UPDATED", a) in kinds[kinds.index(("CREATED", c)) :]


def test_a_filter_passes_the_event_that_an_issue_leaves_it_with_and_every_removal(project):
    start = stream_cursor(project)
    _, a = grouped(project, "Cache 1 is stale", tool_name="a", severity="low")
    grave, _ = grouped(project, "Cache 2 is stale", tool_name="a", severity="high")
    report, b = grouped(project, "Login hangs", tool_name="b")
    update(project, a, "status: ACKNOWLEDGED")
    project.http.delete(f"/api/feedback/{grave}")
    update(project, a, 'title: "Mine"')
    project.http.delete(f"/api/feedback/{report}")
    end = stream_cursor(project)

    created, raised, _, acknowledged, lowered, retitled, deleted = replay(project, start, end)
    assert outline([deleted]) == [("DELETED", b)]
    assert replay(project, start, end, status=["NEW"]) == [created, raised, acknowledged, deleted]
    assert replay(project, start, end, status=["ACKNOWLEDGED"]) == [acknowledged, lowered, retitled, deleted]
    assert replay(project, start, end, minSeverity="HIGH") == [raised, acknowledged, lowered, deleted]
    assert replay(project, start, end, severity=["LOW"]) == [created, raised, lowered, retitled, deleted]
    assert replay(project, start, end, toolName="c") == [deleted]
    assert len(replay(project, start, end, search="cache")) == 6


def test_a_filter_follows_an_assignee_and_takes_every_criterion_of_a_list(project):
    start = stream_cursor(project)
    _, id = grouped(project, "Cache is stale", release="1.0")
    for assignee in ("ann", "bo", ""):
        update(project, id, f'assignee: "{assignee}"')
    end = stream_cursor(project)

    created, to_ann, to_bo, to_nobody = everything = replay(project, start, end)
    assert replay(project, start, to_bo["cursor"], assignee="ann") == [to_ann, to_bo]
    assert replay(project, start, end, assigned=False) == [created, to_ann, to_nobody]
    assert replay(project, start, end, **{"not": {"assigned": False}}) == [to_ann, to_bo, to_nobody]
    assert replay(project, start, end, release="1.0", since="2020-01-01", before="2999-01-01") == everything


def test_live_subscribers_with_different_filters_each_get_their_own(project):
    start = stream_cursor(project)
    with (
        subscribe(project, MODERN, ISSUE_EVENTS, after=start, filter={"toolName": "a"}) as of_a,
        subscribe(project, SSE, ISSUE_EVENTS, after=start, filter={"toolName": "b"}) as of_b,
    ):
        for text in ("Cache is stale", "Login hangs"):
            a, b = (grouped(project, text, tool_name=tool)[1] for tool in "ab")
            assert outline(events(of_a, 1) + events(of_b, 1)) == [("CREATED", a), ("CREATED", b)]


def test_a_flood_gives_one_event_for_each_batch(project):
    start = stream_cursor(project)
    ids = store(project, [{"description": f"Quote {number} is stale"} for number in range(2 * CHUNK_SIZE + 50)])
    id = issue_of(project, ids[-1])
    assert outline(replay(project, start, stream_cursor(project))) == [("CREATED", id), *[("UPDATED", id)] * 2]


def test_a_pruned_or_malformed_cursor_is_refused(project):
    start = stream_cursor(project)
    grouped(project, "Cache is stale")
    project.server.sql("UPDATE event_heads SET pruned_through = last_seq WHERE project_id = %s", [project.id])
    for cursor, code in [(start, "CURSOR_EXPIRED"), ("nonsense", "INVALID_INPUT")]:
        with subscribe(project, MODERN, ISSUE_EVENTS, after=cursor) as results:
            assert first_error(next(results)) == (code, "after")

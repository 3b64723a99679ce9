"""`POST /api/feedback/batch` treats each report as a request of its own would."""

import pytest

from domain.access.keys import KeyCreation
from resolvers.access.keys import create_key


def report(description, **fields):
    return {"category": "observation", "description": description, **fields}


def post(project, reports, **headers):
    response = project.http.post("/api/feedback/batch", json={"reports": reports}, headers=headers)
    assert response.status_code == 202, response.text
    return response.json()["results"]


def stored(project):
    page = project.graphql("{ feedbackList(sort: CREATED_AT_ASC) { nodes { id description clientType } } }")
    return page["feedbackList"]["nodes"]


def test_each_report_has_its_own_result_and_the_order_is_kept(project):
    reports = [report("large " + "x" * 40_000), report(" "), 7, report("b", ticker="A" * 257), report("last")]
    results = post(project, reports, **{"Idempotency-Key": "the request's", "X-Client-Type": "spool"})
    assert [(result["accepted"], result.get("code"), result.get("field")) for result in results] == [
        (True, None, None),
        (False, "INVALID_INPUT", "description"),
        (False, "INVALID_INPUT", None),
        (False, "TOO_LARGE", "ticker"),
        (True, None, None),
    ]
    assert [(each["id"], each["clientType"]) for each in stored(project)] == [
        (results[n]["id"], "spool") for n in (0, 4)
    ]


def test_a_repeated_key_stores_nothing_within_a_batch_or_across_requests(project):
    first = project.submit("first", idempotency_key="a")
    results = post(project, [report(text, idempotency_key=key) for text, key in ("xa", "yb", "zb")])
    assert [each["description"] for each in stored(project)] == ["first", "y"]
    assert [result["id"] for result in results] == [first, *[stored(project)[1]["id"]] * 2]


def test_every_report_counts_against_the_keys_rate_limit(project):
    request = KeyCreation.parse({"name": "shipped", "scopes": ["submit"], "rate_limit": 3})
    secret = project.run(lambda ctx: create_key(ctx, request)).secret
    results = post(project, [report(str(n)) for n in range(5)], Authorization=f"Bearer {secret}")
    assert [result.get("code") for result in results] == [None] * 3 + ["RATE_LIMITED"] * 2
    assert len(stored(project)) == 3


@pytest.mark.parametrize(("body", "status"), [([report("a")], 400), ({"reports": [report("a")] * 1001}, 413)])
def test_a_body_of_another_shape_or_too_many_reports_store_nothing(project, body, status):
    response = project.http.post("/api/feedback/batch", json=body)
    assert (response.status_code, response.json()["field"], stored(project)) == (status, "reports", [])


def test_a_batch_or_a_part_of_it_is_stored_once_under_its_header(project):
    reports, header = [report("a"), report("a"), report("b")], {"Idempotency-Key": "batch 1"}
    ids = [result["id"] for result in post(project, reports, **header)]

    assert [result["id"] for result in post(project, reports, **header)] == ids
    assert post(project, [report("b"), report("c")], **header)[0]["id"] == ids[2]
    assert [each["description"] for each in stored(project)] == ["a", "a", "b", "c"]

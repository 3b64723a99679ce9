"""Whatever text a report is accepted with, it gets grouped and can be read through every interface."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.feedback.intake import Submission
from tests.dashboard.test_signin import COOKIE, sign_in
from tests.issues.helpers import ISSUE, issue_of
from tests.support.mcp import connect

# Each of these is special to one of the parsers, encoders or templates that a report passes through.
FRAGMENTS = [
    *"\x00\ud83d\udc00\ufeff\u202e\u0301\u2028\uff12²٣İßﬁ🙂日\\'\"%&<>{}[]:*|\n\r\t .-v",
    *(
        "1.\uff12-beta",
        "1.0.0",
        "9" * 5000,
        "a" * 3000,
        "1e999",
        "NaN",
        "-0",
        "\x1b[31m",
        "%s",
        "%(project)s",
        "{{ 7 }}",
    ),
    *('"\\ud83d"', '{"a": "\\u0000"}', '{"\\udc00": 1}', "[" * 1100 + "]" * 1100, "</script>", "http://[", "token=a"),
]
TEXT = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), min_size=1, max_size=3).map("".join)
VALUE = st.recursive(
    TEXT | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
FIELDS = dict.fromkeys(Submission.model_fields, TEXT) | {
    "observed_value": TEXT | VALUE,
    "expected_value": TEXT | VALUE,
    "context": st.dictionaries(TEXT | st.just("trace_id"), VALUE, max_size=2),
}
# A shared description makes a report join a resolved issue, where its release is compared with the issue's.
DESCRIPTION = st.just("The quote is stale") | TEXT.map("It shows {}".format)
REPORTS = st.fixed_dictionaries(
    {"description": DESCRIPTION, "release": TEXT, "category": st.just("observation") | TEXT},
    optional={name: values for name, values in FIELDS.items() if name not in ("description", "release", "category")},
)


@pytest.mark.slow
def test_every_accepted_report_is_grouped_and_can_be_read_through_every_interface(server, project):
    names = project.graphql('{ __type(name: "Feedback") { fields { name type { kind ofType { kind } } } } }')
    kinds = {each["name"]: (each["type"]["ofType"] or each["type"])["kind"] for each in names["__type"]["fields"]}
    scalars = " ".join(name for name, kind in kinds.items() if kind in ("SCALAR", "ENUM"))
    query = f"query($id: ID!) {{ feedback(id: $id) {{ {scalars} repairs issue {{ {ISSUE} }} }} }}"
    resolve = (
        "mutation($id: ID!, $in: String) { updateIssue(id: $id, status: RESOLVED, resolvedInRelease: $in) { id } }"
    )
    project.graphql(resolve, id=issue_of(project, project.submit("The quote is stale")), **{"in": "1.2.0"})
    accepted = set()

    @settings(max_examples=40)
    @given(REPORTS)
    def submit(report):
        headers = {"Content-Type": "application/json"}
        while True:
            body = json.dumps({"category": "observation", "description": "It failed"} | report)
            if (response := project.http.post("/api/feedback", content=body, headers=headers)).is_success:
                break
            # A refusal must name its field. The report is sent again without it.
            assert response.status_code in (400, 413), response.text
            del report[response.json()["field"]]
        accepted.add(response.json()["id"])

    submit()
    assert len(accepted) >= 20
    issues = {issue_of(project, id) for id in accepted}
    assert project.http.get("/api/diagnostics").json()["jobs"]["set_aside"] == {}

    with connect(f"{server.url}/mcp", project.keys["admin"]) as agent:
        for id in accepted:
            assert project.graphql(query, id=id)["feedback"]["issue"]["id"] in issues
            assert id in str(agent.call("get_feedback", id=id))
        for id in issues:
            assert id in str(agent.call("get_issue", id=id))
        for tool in ("list_feedback", "list_issues"):
            agent.call(tool)
    assert project.get(per_page=100)["total"] == len(accepted) + 1
    cookie = {"Cookie": f"{COOKIE}={sign_in(server.url, project.keys['admin'])}"}
    pages = ["/", "/feedback", "/issues", *(f"/feedback/{id}" for id in accepted), *(f"/issues/{id}" for id in issues)]
    for path in pages:
        assert project.http.get(path, headers=cookie).status_code == 200, path

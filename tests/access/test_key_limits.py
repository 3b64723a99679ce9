"""A key that is handed to strangers can be traced and limited."""

from tests.support.servers import eventually

REPORT = {"category": "observation", "description": "something is off"}
LIMITS = "{ rateLimit dailyAlertLimit }"


def send(project, secret, **fields):
    return project.http.post("/api/feedback", json=REPORT | fields, headers={"Authorization": f"Bearer {secret}"})


def test_a_report_records_its_key_which_is_a_filter_and_cannot_be_forged(project):
    ours, theirs = project.key_ids["admin"], project.key_ids["submit"]
    own = project.submit()
    sent = send(project, project.keys["submit"], key_id=ours).json()["id"]

    assert [item["id"] for item in project.get(key_id=ours)["items"]] == [own]
    assert project.get(key_id="no such key")["items"] == []
    query = "query ($key: ID) { feedbackList(filter: {keyId: $key}) { nodes { id keyId } } }"
    assert project.graphql(query, key=theirs)["feedbackList"]["nodes"] == [{"id": sent, "keyId": theirs}]


def test_a_keys_own_rate_limit_holds_for_it_alone_until_it_is_lifted(project):
    create = 'mutation { createKey(name: "x", scopes: [SUBMIT], rateLimit: 2) { secret key { id } } }'
    made = project.graphql(create)["createKey"]
    answers = [send(project, made["secret"]) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [202, 202, 429]
    assert "2 requests a minute" in answers[-1].text
    assert int(answers[-1].headers["retry-after"]) > 0
    assert all(send(project, project.keys["submit"]).is_success for _ in range(3))

    options = ("--project", project.name, "--rate-limit", "none", "--daily-alert-limit", 0)
    printed = project.server.command("key", "update", made["key"]["id"], *options).stdout
    assert printed.splitlines()[1].split() == ["none", "0", "none", "x"]
    eventually(lambda: all(send(project, made["secret"]).is_success for _ in range(3)))


def test_an_update_keeps_what_it_leaves_out_and_refuses_a_bad_limit(project):
    def update(arguments):
        query = f'mutation {{ updateKey(id: "{project.key_ids["read"]}" {arguments}) {LIMITS} }}'
        return project.http.post("/graphql", json={"query": query}).json()

    update("rateLimit: 7, dailyAlertLimit: 3")
    assert update("")["data"]["updateKey"] == {"rateLimit": 7, "dailyAlertLimit": 3}
    assert update("dailyAlertLimit: null")["data"]["updateKey"] == {"rateLimit": 7, "dailyAlertLimit": None}
    assert update("rateLimit: 0")["errors"][0]["extensions"]["code"] == "INVALID_INPUT"

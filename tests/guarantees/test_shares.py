"""No request and no project can take all the connections, or read without bound."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from db.core.quotas import PER_PROJECT, PER_REQUEST, POOL_SIZE, RESERVED_FOR_INTAKE
from tests.issues.helpers import store
from tests.support.servers import eventually


def aliased(field, times):
    return " ".join(f"a{number}: {field}" for number in range(times))


def test_stuck_readers_hold_only_their_share_and_leave_room_for_intake(project, new_project):
    server = project.server
    other, sender = new_project(server), new_project(server)
    query = {"query": f"{{ {aliased('messages { __typename }', 20)} }}"}

    with ThreadPoolExecutor() as threads, psycopg.connect(project.database_url) as blocker:
        blocker.execute("LOCK TABLE messages")
        answers = []

        def held_after_requests_of(*readers, expected):
            answers.extend(threads.submit(reader.http.post, "/graphql", json=query) for reader in readers)
            eventually(lambda: len(server.blocked_by(blocker, "FROM messages")) >= expected)
            return len(server.blocked_by(blocker, "FROM messages"))

        assert held_after_requests_of(project, expected=PER_REQUEST) == PER_REQUEST
        assert held_after_requests_of(project, project, expected=PER_PROJECT) == PER_PROJECT
        assert other.get()["total"] == 0
        general = POOL_SIZE - RESERVED_FOR_INTAKE
        assert held_after_requests_of(other, other, expected=general) == general
        # The server has not met this key before, so it also has to look it up.
        report = sender.submit()
        assert not any(answer.done() for answer in answers)

    assert all("errors" not in answer.result().json() for answer in answers)
    assert sender.report(report)["status"] == "new"


def test_an_operation_that_reads_or_renders_too_much_is_refused(project):
    context = {"log": "x" * 200_000, "rows": [{"é": None}, {}, []]}
    store(project, [{"description": "A large report", "context": context}] * 20)
    page = "feedbackList(first: 20) {{ nodes {{ {} }} }}".format

    nodes = project.graphql(f"{{ {page('context repairs ticker')} }}")["feedbackList"]["nodes"]
    assert nodes == [{"context": context, "repairs": [], "ticker": None}] * 20
    for query, limit in ((aliased(page("context"), 60), "may read"), (page(aliased("context", 60)), "result may be")):
        error = project.http.post("/graphql", json={"query": f"{{ {query} }}"}).json()["errors"][0]
        assert (error["extensions"]["code"], f"{limit} 128 MB" in error["message"]) == ("TOO_LARGE", True)

"""Records a sample of the current data format: `python -m tests.formats.record`, after adding a migration.

It writes a backup with a row in every lasting table, and the answers that it gave. Record no released format again.
"""

import tempfile
import time
import zipfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from uuid import UUID

from db.backup.archive import ArchiveReader
from db.core.schema_version import known_revisions
from db.embedded import embedded_postgres
from db.issues.judge import spend_question
from db.reputation.ingest.sync import SyncState
from domain.access.sessions import TokenKind
from domain.common.jsontext import dumps
from domain.reputation.ingest.sync import Checkpoint
from domain.reputation.samples import FIRST_SAMPLE_AGENT, SAMPLE_CHAIN, sample_records
from resolvers.access.sessions import issue_token
from resolvers.alerts.releases import check_releases
from tests.access.people import Person, invite
from tests.alerts.receivers import add_rule
from tests.billing.customers import SUMMARY, Customer
from tests.billing.facilitator import BASE, FacilitatorStandIn, Wallet
from tests.billing.stripe_stand_in import Sale, StripeStandIn, deliver, subscription
from tests.calls.samples import calls, send
from tests.calls.spans import export, span
from tests.formats.questions import EVERYTHING, KEY, STALE
from tests.issues.helpers import suggest
from tests.oauth.flows import App, Owner, revoke
from tests.support.projects import Project
from tests.support.servers import Server

FOLDER = Path(__file__).parent
CONTRACT = f"0x{1:040x}"


def add_reports(project, alerts_go_to):
    add_rule(project, alerts_go_to)
    # A later version repeats an idempotency key, and has only this API key to do it with.
    project.http.headers["Authorization"] = f"Bearer {KEY}"
    stale = [project.submit(f"The quote is {hours} hours old", idempotency_key=hours, **STALE) for hours in (3, 17)]
    awkward = project.submit(
        "tab\there\nnew line \\N 'quoted' 日本語 🙂 \x00",
        severity="high",
        ticker="VTI",
        portfolio_name="Pension",
        observed_value={"big": 10**40, "small": 0.1, "null": None},
        expected_value=[],
        timestamp="2026-01-02T03:04:05.678901Z",
        context={"region": "eu"},
        problem_summary="Odd characters",
        problem_subject="text",
        problem_symptom="other",
        problem_key="odd",
    )
    others = [project.submit(text) for text in ("Dividends are missing", "Where has my income gone?", "Deleted soon")]
    issue_of = {each: project.grouped(each)["issue_id"] for each in stale + others}
    project.graphql(
        """mutation ($report: ID!, $stale: ID!, $into: ID!, $merged: ID!, $doomed: ID!) {
            updateFeedback(id: $report, status: ACKNOWLEDGED, resolutionNotes: "Looking") { id }
            updateIssue(id: $stale, status: RESOLVED, resolvedInRelease: "1.1.0", publicNote: "Refresh") { id }
            assigned: updateIssue(id: $into, assignee: "ann", links: ["https://example.com/pull/1"]) { id }
            bulkUpdateFeedback(ids: [$report], resolutionNotes: "Still looking") { updated }
            bulkUpdateIssues(ids: [$into], assignee: "bob") { updated }
            commentOnIssue(id: $merged, text: "The same as the other") { id }
            setRepository(url: "https://github.com/acme/shop") { url }
            mergeIssues(into: $into, ids: [$merged]) { id }
            eraseData(text: "Nobody at all") { total }
            deleteFeedback(id: $doomed)
            submitMessage(input: {message: "Hello", name: "A visitor", email: "visitor@example.com"})
        }""",
        report=awkward,
        stale=issue_of[stale[0]],
        into=issue_of[others[0]],
        merged=issue_of[others[1]],
        doomed=others[2],
    )
    suggest(project, (issue_of[others[0]], awkward_issue := project.grouped(awkward)["issue_id"], 0.5))
    project.graphql(f'mutation {{ rejectMergeSuggestion(id: "{awkward_issue}", other: "{issue_of[stale[0]]}") }}')
    project.run(count_a_question)


async def count_a_question(ctx):
    async with ctx.db.session() as session:
        await spend_question(session, daily_limit=1)


def add_calls(project):
    send(project, calls(20, release="1.0.0", session_id="s", trace_id="t") + calls(20, 20, release="1.1.0"))
    export(project, [span()])
    project.run(lambda ctx: check_releases(ctx.services, project.id))


async def add_chain_data(ctx):
    by_kind = defaultdict(list)
    for record in sample_records(int(time.time())):
        by_kind[type(record)].append(record)
    state = SyncState(ctx.db, SAMPLE_CHAIN)
    await state.start([CONTRACT], 0)
    few = [record for records in by_kind.values() for record in records[:5]]
    assert few[0].agent_id == FIRST_SAMPLE_AGENT
    await state.advance(await state.position(), [CONTRACT], Checkpoint(100, f"0x{1:064x}"), few)


def add_payments(customer):
    project = customer.project
    assert customer.keyless(Wallet().sign(customer.challenge())).status_code == 200
    project.graphql("mutation { subscribeByCard { url } }")
    deliver(project, subscription(project))
    customer.ask(SUMMARY)
    sale = Sale.to(project, 500)
    deliver(project, sale.checkout())
    deliver(project, sale.refunded(100, 1))


def add_people(project):
    person = Person(project.server, "ada@example.org")
    with closing(person.http):
        person.join(project).sign_in("a wrong password")
    invite(project, "grace@example.org", "VIEWER")


def record(folder, url, stripe, facilitator):
    paying = {"billing": "on", **stripe.settings, **facilitator.settings(BASE)}
    server = Server(folder, database_url=url, admin_key=KEY, visitor_projects="default", **paying).start()
    project = Project(server, "default")
    key_id = UUID(project.key_ids["read"])
    with project.http:
        try:
            # It answers 404, so the alerts stay in their outbox.
            add_reports(project, alerts_go_to=f"{server.url}/nowhere")
            add_calls(project)
            project.run(add_chain_data)
            project.run(lambda ctx: issue_token(ctx.services, project.id, key_id, TokenKind.SESSION))
            App(server.url, project.http).connect(Owner(project.keys["read"]))
            add_people(project)
            add_payments(Customer(project))
            revoke(project, project.key_ids["submit"])
        finally:
            server.stop()
        # A real one would trouble secret scanners.
        server.sql("UPDATE alert_targets SET secret = 'whsec_AAAA'")
        server.sql(
            "INSERT INTO set_aside_items (project_id, job, item_id, cause) VALUES (%s, %s, %s, %s)",
            [project.id, "pruning", "events", "TimedOut"],
        )
        server.command("backup", backup := folder / "backup")
        # With billing off, so that asking changes nothing.
        server.settings = {name: value for name, value in server.settings.items() if name not in paying}
        try:
            server.start()
            return backup, project.graphql(EVERYTHING)
        finally:
            server.stop()


def record_every_table(folder, url):
    """Return the path of a backup and its answers, or fail if a table has no row."""
    with StripeStandIn() as stripe, FacilitatorStandIn() as facilitator:
        backup, answers = record(folder, url, stripe, facilitator)
    with backup.open("rb") as file:
        empty = [name for name, rows in ArchiveReader(file).manifest.rows.items() if not rows]
    # A hold lasts only as long as its call.
    assert empty == ["credit_holds"], f"no rows in {empty}"
    return backup, answers


def main():
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        backup, answers = record_every_table(Path(folder), url)
        sample = FOLDER / known_revisions()[0]
        sample.mkdir(exist_ok=True)
        # Unpacked, so that it can be read and compared as text.
        with zipfile.ZipFile(backup) as archive:
            archive.extractall(sample / "backup")
    (sample / "answers.json").write_bytes(dumps({"query": EVERYTHING, "data": answers}) + b"\n")


if __name__ == "__main__":
    main()

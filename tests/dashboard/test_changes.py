"""Changes are named, can be undone, lose no text, and are never said to be saved when they are not."""

from playwright.sync_api import expect

from tests.dashboard.test_suggestions import begin
from tests.issues.helpers import issue, issue_of, store, suggest
from tests.support.browsers import (
    assert_accessible,
    confirm,
    headlines,
    notice,
    row,
    statuses,
    submit_rows,
    undo,
    wait_until_live,
)

WRITE_ON = 'mutation($id: ID!) { updateIssue(id: $id, title: "Mine", publicNote: "Retry") { id } }'
# On Citus, the trigger's table is a shard.
REFUSE_THE_101ST = [
    """CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE resolved int; BEGIN
        EXECUTE 'SELECT count(*) FROM ' || TG_TABLE_NAME || ' WHERE project_id = {id} AND status = $1'
            INTO resolved USING 'resolved';
        ASSERT resolved <= 100;
        RETURN NULL;
    END $$""",
    "CREATE TRIGGER {name} AFTER UPDATE ON issues FOR EACH ROW WHEN (NEW.project_id = {id}) EXECUTE FUNCTION {name}()",
]


def notes(project, ids):
    return [project.report(each)["resolution_notes"] for each in ids]


def test_a_bulk_note_warns_and_each_change_is_undone(project, open_page):
    ids = submit_rows(project, 3)
    project.http.patch(f"/api/feedback/{ids[1]}", json={"resolution_notes": "older"})
    page = open_page(project, "/feedback")

    page.keyboard.type("jd")
    expect(notice(page, "“row 0” marked as dismissed")).to_be_visible()
    page.keyboard.press("z")
    expect(notice(page, "Undone: “row 0”")).to_be_visible()

    page.get_by_label("Select all on this page").click()
    page.get_by_label("A note for all of them").fill("one cause")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    expect(page.get_by_role("dialog")).to_contain_text("Your note replaces 1 other note.")
    confirm(page)
    expect(notice(page, "3 reports marked as resolved")).to_be_visible()
    assert_accessible(page)
    project.http.patch(f"/api/feedback/{ids[2]}", json={"status": "dismissed"})
    notice(page, "3 reports").get_by_role("button", name="Undo").click()

    expect(notice(page, "Undo left 1 alone")).to_be_visible()
    assert statuses(project, ids) == "new new dismissed"
    assert notes(project, ids) == [None, "older", "one cause"]


def test_a_merge_shows_the_survivor_as_it_will_be(project, open_page):
    a, b, c = begin(project, 3)
    project.graphql(WRITE_ON, id=b)
    project.graphql('mutation($id: ID!) { updateIssue(id: $id, publicNote: "Wait") { id } }', id=c)
    suggest(project, (b, a, 0.9))
    page = open_page(project, "/suggestions")
    published, dropped = (page.get_by_role("dialog").locator(f".{name}:visible") for name in ("published", "dropped"))

    page.keyboard.press("m")
    expect(published).to_have_text("Retry")
    expect(dropped).to_have_text("The title “Mine”")
    assert_accessible(page)
    page.get_by_role("button", name="Cancel").click()

    page.goto("/issues")
    wait_until_live(page)
    page.get_by_label("Select all on this page").click()
    page.get_by_role("button", name="Merge").click()
    page.get_by_role("radio", name="Mine").check()
    expect(published).to_have_text("Retry")
    expect(dropped).to_have_text("The public note “Wait”")
    confirm(page)
    expect(headlines(page)).to_have_text(["Mine"])
    assert issue(project, a)["publicNote"] == "Retry"
    undo(page, "2 issues merged into “Mine”")
    assert [issue(project, each)["id"] for each in (a, b, c)] == [a, b, c]


def test_changes_on_an_issues_page_are_undone(project, open_page):
    first, second = (project.submit("Quotes time out") for _ in range(2))
    id = project.grouped(second)["issue_id"]
    page = open_page(project, f"/issues/{id}")

    page.get_by_text("Rename").click()
    page.get_by_label("Title").fill("Mine")
    page.keyboard.press("Enter")
    undo(page, "“Quotes time out” renamed")
    expect(page.locator(".title")).to_have_text("Quotes time out")

    page.get_by_label("Public note").fill("Retry")
    page.get_by_role("button", name="Publish").click()
    undo(page, "Public note saved")
    expect(page.get_by_label("Public note")).to_have_value("")

    row(page, first).get_by_role("checkbox").click()
    page.get_by_role("button", name="Split off").click()
    confirm(page)
    undo(page, "1 report split off")
    page.wait_for_url(f"**/issues/{id}")
    expect(headlines(page)).to_have_count(2)


def test_an_issue_is_dismissed_until_a_date_or_for_ever(project, open_page):
    id = project.grouped(project.submit("Quotes time out"))["issue_id"]
    page = open_page(project, f"/issues/{id}")

    page.get_by_text("Dismiss until…").click()
    page.get_by_label("Reopen it on").fill("2999-06-15")
    assert_accessible(page)
    page.get_by_role("button", name="Dismiss until then").click()
    expect(page.locator(".traits")).to_contain_text("2999")

    page.get_by_text("Dismiss until…").click()
    page.get_by_role("button", name="Dismiss for ever").click()
    expect(page.locator(".traits")).to_contain_text("For ever")
    expect(page.locator("#activity")).to_contain_text("dismissed it for ever")
    undo(page, "dismissed for ever")
    expect(page.locator(".traits")).to_contain_text("2999")


def test_splitting_off_every_report_says_that_nothing_happened(project, open_page):
    report = project.grouped(project.submit("Quotes time out"))
    page = open_page(project, f"/issues/{report['issue_id']}")
    row(page, report["id"]).get_by_role("checkbox").click()
    page.get_by_role("button", name="Split off").click()
    confirm(page)
    expect(notice(page, "Nothing was split off")).to_be_visible()


def test_a_draft_outlasts_leaving_and_is_saved_with_the_status(project, open_page):
    ids = submit_rows(project, 2)
    page = open_page(project, "/feedback")

    page.keyboard.type("jnhalf a")
    row(page, ids[0]).get_by_role("link", name="row 0").click()
    expect(page.get_by_label("Resolution notes")).to_have_value("half a")
    page.get_by_label("Resolution notes").press("Control+Enter")
    expect(notice(page, "Note saved on “row 0”")).to_be_visible()
    page.get_by_label("Resolution notes").fill("half a thought")
    page.get_by_role("button", name="Resolve").click()
    expect(notice(page, "marked as resolved, with your note")).to_be_visible()
    assert (statuses(project, ids), notes(project, ids)) == ("resolved new", ["half a thought", None])

    page.get_by_label("Resolution notes").fill("private")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/login")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_two_tabs_do_not_overwrite_a_note_unasked(project, open_page):
    ids = submit_rows(project, 1)
    one = open_page(project, f"/feedback/{ids[0]}")
    other = one.context.new_page()
    other.goto(one.url)
    wait_until_live(other)
    for tab, text in [(one, "first"), (other, "second")]:
        tab.get_by_label("Resolution notes").fill(text)
    one.get_by_role("button", name="Save note").click()
    expect(other.locator(".history")).to_contain_text("first")

    other.get_by_role("button", name="Save note").click()
    expect(other.get_by_role("dialog")).to_contain_text("changed to “first”")
    other.get_by_role("button", name="Cancel").click()
    other.reload()
    expect(other.get_by_label("Resolution notes")).to_have_value("second")
    assert notes(project, ids) == ["first"]
    other.get_by_role("button", name="Save note").click()
    confirm(other)
    expect(one.get_by_label("Resolution notes")).to_have_value("second")


def test_a_save_that_hangs_is_never_shown_as_saved(project, open_page):
    [id] = submit_rows(project, 1)
    page = open_page(project, "/feedback", clock=True)
    hanging = []
    page.route("**/graphql*", lambda route: hanging.append(route))

    page.keyboard.type("jnnot lost")
    row(page, id).get_by_label("Status").select_option("RESOLVED")
    expect(notice(page, "Saving…")).to_be_visible()
    page.clock.fast_forward(31_000)

    expect(page.locator(".toast")).to_contain_text(["“row 0” may not have been saved. The server has not answered"])
    expect(row(page, id).get_by_label("Status")).to_have_value("NEW")
    expect(row(page, id).get_by_label("Resolution notes")).to_have_value("not lost")
    assert len(hanging) == 1


def test_a_mutation_that_answers_false_has_failed(project, open_page):
    page = open_page(project, "/keys")
    page.get_by_role("button", name="Revoke read").click()
    project.graphql("mutation($id: ID!) { revokeKey(id: $id) }", id=project.key_ids["read"])
    confirm(page)
    expect(page.locator(".toast")).to_contain_text(["Nothing was changed"])
    expect(page.get_by_role("button", name="Revoke read")).to_have_count(0)


def test_all_issues_that_match_are_changed_and_a_failure_says_how_far_it_got(server, project, open_page):
    reports = store(project, [{"description": "Fault", "problem_key": str(number)} for number in range(102)])
    issue_of(project, reports[-1])
    page = open_page(project, "/issues?page=9")
    assert page.url.endswith("/issues?page=3")
    page.get_by_label("Select all on this page").click()
    page.get_by_role("button", name="Select all 102 that match").click()

    # The database refuses the issue that follows the first chunk.
    for statement in REFUSE_THE_101ST:
        server.sql(statement.format(name=project.name, id=project.id))
    page.get_by_role("button", name="Resolve", exact=True).click()
    confirm(page)
    expect(notice(page, "It stopped after 100 of the issues")).to_be_visible()
    server.sql(f"DROP FUNCTION {project.name} CASCADE")
    page.get_by_role("button", name="Undo").click()
    expect(notice(page, "Undone")).to_be_visible()
    page.get_by_role("button", name="Dismiss").click()
    confirm(page)
    expect(notice(page, "102 issues marked as dismissed")).to_be_visible()
    expect(page.get_by_text("No unresolved issues")).to_be_visible()


def test_a_page_of_messages_past_the_last_leads_to_the_last(server, project, open_page):
    insert = (
        "INSERT INTO messages (project_id, id, message) SELECT %s, gen_random_uuid(), 'Hi' FROM generate_series(1, 21)"
    )
    server.sql(insert, [project.id])
    page = open_page(project, "/messages?page=2")
    page.get_by_role("button", name="Delete the message").click()
    confirm(page)
    expect(notice(page, "Message “Hi” deleted")).to_be_visible()
    expect(page.locator(".message")).to_have_count(20)
    assert page.url.endswith("/messages")


def test_the_undo_of_a_keys_limits_leaves_a_later_change_alone(project, open_page):
    def save(limit):
        page.get_by_label("limits of read").click()
        page.locator("[open] [name=rateLimit]").fill(str(limit))
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"{limit} a minute")).to_be_visible()

    def stored():
        return [key["rateLimit"] for key in project.graphql("{ keys { rateLimit } }")["keys"] if key["rateLimit"]]

    page = open_page(project, "/keys")
    for limit in (10, 20, 30):
        save(limit)
    undo(page, "Limits of “read” saved")
    assert stored() == [20]

    project.graphql("mutation($id: ID!) { updateKey(id: $id, rateLimit: 5) { id } }", id=str(project.key_ids["read"]))
    page.keyboard.press("z")
    expect(notice(page, "Not undone: Limits of “read” saved")).to_be_visible()
    assert stored() == [5]

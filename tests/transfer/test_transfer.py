"""Export and import of reports."""

import csv
import io
import json
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.access.keys import Scope, digest_of
from domain.common.errors import Forbidden
from domain.common.identifiers import as_uuid
from domain.common.jsontext import dumps, loads
from domain.feedback.filters import FeedbackFilter
from domain.transfer.feedback_rows import ExportFormat
from domain.transfer.rows import DateOrder, ReadOptions
from resolvers.context import Context
from resolvers.feedback.intake import submit_feedback
from resolvers.feedback.transfer import export_feedback, import_feedback
from tests.support.projects import run_as_operator

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "'=kept", "''-two", "\uff1d1", "a;=1+1"]
VALUES = [2**200, -19.45, "007", "null", "", " padded ", "=1", '{"a": 1}', "NaN", False, 0, [], {"a": [None, "\r\n"]}]


async def exported(ctx, format=ExportFormat.NDJSON, **criteria):
    return b"".join([chunk async for chunk in export_feedback(ctx, FeedbackFilter.parse(criteria), format)])


async def imported(ctx, content, **options):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    steps = [step async for step in import_feedback(ctx, file, ReadOptions(**options))]
    refusals = [f"{refusal.place}: {refusal.reason}" for step in steps for refusal in step.refusals]
    return sum(step.stored for step in steps), sum(step.unchanged for step in steps), refusals


def load(project, content, **options):
    return project.run(lambda ctx: imported(ctx, content, **options))


def reports(lines):
    """Parse exported reports without their issue ids, which differ between projects."""
    return [loads(line) | {"issue_id": None} for line in lines.split(b"\n") if line]


def submit_awkward_reports(project):
    for text in [
        *FORMULAS,
        'quotes " and, commas',
        "two\r\nlines\rand\nmore\u2028",
        "null",
        "'tis",
        "👩‍🔬 e\u0301",
        "\0",
    ]:
        project.submit(text, tool_name=text, release="1.10", extra={"text": text})
    for value in VALUES:
        project.submit(observed_value=value, expected_value=value, timestamp="2026-02-23T10:00:00.123456+02:00")
    project.submit(failure_kind="crash", severity="low", stack=[{"file": "=a.py"}], argument_types={"api_key": "null"})
    exact = (
        b'{"category":"observation","description":"d","observed_value":0.12345678901234567890123,"context":{"n":1e308}}'
    )
    project.http.post("/api/feedback", content=exact, headers={"Content-Type": "application/json"}).raise_for_status()
    last = project.submit("x" * 100_000, severity="high", observed_value="y" * 200_000)
    project.http.patch(f"/api/feedback/{last}", json={"status": "resolved", "resolution_notes": "-fixed"})
    return len(FORMULAS) + 6 + len(VALUES) + 3


@pytest.mark.parametrize("format", ExportFormat)
def test_the_commands_round_trip_exactly_and_twice(server, project, new_project, tmp_path, format):
    count, copy, path = submit_awkward_reports(project), new_project(server), tmp_path / "reports"
    path.write_bytes(project.run(lambda ctx: exported(ctx, format)))

    finished = server.command("import", path, "--project", copy.name)

    assert finished.stdout == f"Reports: {count} imported, 0 already there, 0 refused.\n"
    assert load(copy, path.read_bytes()) == (0, count, [])
    assert reports(copy.run(exported)) == reports(project.run(exported))
    assert copy.get("/summary") == project.get("/summary")


def test_export_writes_rest_shapes_to_stdout_oldest_first(server, project):
    ids = [project.submit(f"report {n}") for n in range(3)]
    printed = server.command("export", "--project", project.name).stdout
    assert reports(printed.encode()) == [project.report(id) | {"issue_id": None} for id in ids]
    table = server.command("export", "--project", project.name, "--format", "csv").stdout
    assert [row["id"] for row in csv.DictReader(io.StringIO(table))] == ids


def test_no_csv_cell_runs_as_a_formula(project):
    for text in FORMULAS:
        project.submit(text, ticker=text, session_id=text, observed_value=-5)
    table = project.run(lambda ctx: exported(ctx, ExportFormat.CSV)).decode()
    cells = [cell for row in csv.reader(io.StringIO(table)) for cell in row]
    assert "'=1+1" in cells
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r", "\uff1d"))] == []


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
TEXT = st.text("'=-@\"\\,;\t\r\n a1`\ufeff\x1a", max_size=6) | st.text(max_size=20)
SUBMISSION = st.fixed_dictionaries(
    {"category": st.just("observation"), "description": TEXT.filter(str.strip)},
    optional={"ticker": TEXT, "session_id": TEXT, "observed_value": JSON, "context": JSON},
)


@settings(max_examples=12)
@given(submissions=st.lists(SUBMISSION, min_size=15, max_size=15))
def test_whatever_intake_stores_survives_both_formats(server, submissions):
    async def fill(ctx):
        for submission in submissions:
            await submit_feedback(ctx, submission)
        return {format: await exported(ctx, format) for format in ExportFormat}

    files = run_as_operator(server.database_url, uuid4().hex, fill)
    for content in files.values():

        async def restore(ctx, content=content):
            assert await imported(ctx, content) == (len(submissions), 0, [])
            return await exported(ctx)

        restored = run_as_operator(server.database_url, uuid4().hex, restore)
        assert reports(restored) == reports(files[ExportFormat.NDJSON])


def test_export_takes_a_filter_and_leaves_out_what_arrives_meanwhile(project):
    rows = [{"id": n, "category": "tool_error" if n % 2 else "observation", "description": "d"} for n in range(4300)]
    assert load(project, dumps(rows)) == (4300, 0, [])

    async def export_while_submitting(ctx):
        chunks = []
        async for chunk in export_feedback(ctx, FeedbackFilter.parse({"category": "tool_error"}), ExportFormat.NDJSON):
            chunks.append(chunk)
            await submit_feedback(ctx, {"category": "tool_error", "description": "late"})
        return chunks

    chunks = project.run(export_while_submitting)
    assert len(chunks) > 3
    assert [report["id"] for report in reports(b"".join(chunks))] == [str(as_uuid(str(n))) for n in range(1, 4300, 2)]


@pytest.mark.parametrize(("scope", "work"), [(Scope.SUBMIT, exported), (Scope.TRIAGE, lambda ctx: imported(ctx, "[]"))])
def test_a_weaker_key_is_refused(project, scope, work):
    async def with_key(ctx):
        caller = await ctx.services.key_cache.look_up(digest_of(project.keys[scope]))
        await work(Context(ctx.services, caller))

    with pytest.raises(Forbidden):
        project.run(with_key)


def test_a_saved_rest_page_keeps_ids_times_and_status(project):
    report = {
        "id": "fb_1a2b3c4d",
        "category": "Sync Delay",
        "description": "stale",
        "status": "resolved",
        "resolution_notes": "cache cleared",
        "timestamp": "2026-02-23T09:59:00Z",
        "created_at": "2026-02-23T10:00:00Z",
        "updatedAt": "2026-02-24T11:00:00+01:00",
        "desk": "Sydney",
    }
    assert load(project, json.dumps({"items": [report], "total": 1, "page": 1}, indent=2)) == (1, 0, [])
    stored = project.grouped("fb_1a2b3c4d")
    assert stored == project.report(stored["id"])
    assert (stored["status"], stored["resolution_notes"]) == ("resolved", "cache cleared")
    assert [stored[name] for name in ("observed_at", "created_at", "updated_at")] == [
        "2026-02-23T09:59:00Z",
        "2026-02-23T10:00:00Z",
        "2026-02-24T10:00:00Z",
    ]
    assert stored["context"] == {"desk": "Sydney"}


def test_a_second_import_does_not_undo_triage(project):
    content = "id,category,description,status\n7,observation,d,new\n"
    load(project, content)
    project.http.patch("/api/feedback/7", json={"status": "dismissed"})
    assert load(project, content) == (0, 1, [])
    assert project.report("7")["status"] == "dismissed"


def test_rows_without_ids_import_once_even_after_the_file_is_corrected(project):
    assert load(project, "category,description\nbug,first\nobservation,same\nobservation,same\n")[:2] == (2, 0)
    corrected = "Description;Category\nnew;tool_error\nfirst;tool_error\nsame;observation\nsame;observation\n"
    assert load(project, corrected) == (2, 2, [])
    assert project.get()["total"] == 4


def test_cells_that_people_typed_are_read_like_submissions(project):
    secret = "ghp_" + "a1" * 18
    header = "id,category,description,observed value,expected value,Resolution Notes,Team"
    assert load(project, f"{header}\n1,tool_error,d,n/a,7.4,{secret},\n") == (1, 0, [])
    report = project.report("1")
    assert (report["observed_value"], report["expected_value"], report["context"]) == ("n/a", 7.4, {})
    assert report["resolution_notes"] == "[redacted]"


def test_each_refused_row_is_named_and_the_others_are_kept(server, project):
    content = (
        "category,description,created_at,status\n"
        "observation,good,2026-02-23,\n"
        "bug\x1b[2J,bad category,,\n"
        "observation,,,\n"
        "observation,ambiguous,01/02/2026,\n"
        "observation,bad status,,done\n"
    )
    finished = server.command("import", "-", "--project", project.name, stdin=content, check=False)
    assert (finished.returncode, finished.stdout) == (1, "Reports: 1 imported, 0 already there, 4 refused.\n")
    complaints = [line for line in finished.stderr.splitlines() if line.startswith("line")]
    assert "\x1b" not in finished.stderr
    starts = [
        "3: category is 'bug",
        "4: description is required",
        "5: created_at is '01/02/2026'",
        "6: status is 'done'",
    ]
    assert [complaint[5 : 5 + len(start)] for complaint, start in zip(complaints, starts, strict=True)] == starts

    assert load(project, content, date_order=DateOrder.DAY_FIRST)[:2] == (1, 1)
    assert project.get(search="ambiguous")["items"][0]["created_at"] == "2026-02-01T00:00:00Z"


def test_a_row_dated_in_the_future_is_refused_by_name(project):
    rows = "category,description,created_at,timestamp\n" + "".join(
        f"observation,row,{dates}\n" for dates in ("2126-02-23,", ",2126-02-23", "20260223100000,2126-02-23")
    )
    finished = project.server.command("import", "-", "--project", project.name, stdin=rows, check=False)
    assert finished.returncode == 1
    assert "line 2: created_at is '2126-02-23T00:00:00+00:00', which is in the future" in finished.stderr
    assert "line 3: observed_at" in finished.stderr
    assert [report["created_at"] for report in project.get()["items"]] == ["2026-02-23T10:00:00Z"]


def test_csv_has_a_byte_order_mark_on_request_and_by_default_in_the_dashboard(project):
    project.submit("café")
    with_mark = project.server.command("export", "--format", "csv", "--bom", "--project", project.name).stdout
    assert with_mark.startswith("\ufeffid,")
    assert load(project, with_mark) == (0, 1, [])

    project.http.post("/login", data={"key": project.keys["read"]})
    for query, start in [("csv", b"\xef\xbb\xbfid,"), ("csv&bom=false", b"id,"), ("ndjson", b"{")]:
        assert project.http.get(f"/feedback/export?format={query}").content.startswith(start)


def run_import(project, path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return project.server.command("import", path, "--project", project.name, check=False)


def test_two_files_that_both_number_their_rows_from_1_are_both_stored_once(project, tmp_path):
    first, second = (f"id,category,description\n1,observation,{word}\n2,observation,same\n" for word in ("one", "two"))
    load(project, first)
    finished = run_import(project, tmp_path / "second.csv", second)
    assert (finished.returncode, finished.stdout) == (0, "Reports: 1 imported, 1 already there, 0 refused.\n")
    assert "new id" in finished.stderr
    assert load(project, first) == load(project, second) == (0, 2, [])
    assert sorted(report["description"] for report in project.get()["items"]) == ["one", "same", "two"]
    assert project.report("1")["description"] == "one"


@pytest.mark.parametrize("change", [{"description": "e"}, {"context": {"a": 1}}, {"created_at": "2026-01-02"}])
def test_a_known_uuid_with_other_content_is_refused_by_line(project, change):
    row = {"id": str(uuid4()), "category": "observation", "description": "d", "created_at": "2026-01-01"}
    stored, unchanged, [refusal] = load(project, "\n".join(map(json.dumps, [row, row, row | change])))
    assert (stored, unchanged) == (1, 1)
    assert refusal.startswith("line 3: A report with this id and other content")


def test_a_stray_byte_costs_a_utf_8_file_only_its_row(project, tmp_path):
    content = "category,description\nobservation,Zoë's café\n".encode() + b"observation,it\x92s off\n"
    finished = run_import(project, tmp_path / "reports.csv", content)
    assert finished.returncode == 1
    assert "line 3: The row has bytes that do not fit" in finished.stderr
    assert [report["description"] for report in project.get()["items"]] == ["Zoë's café"]


def test_a_trackers_repeated_columns_and_times_are_read(project, tmp_path):
    content = (
        "category,description,Labels,Labels,Labels (2),created_at,updated_at\n"
        "observation,d,a,b,c,15/Aug/2026 6:12 PM,Sun Aug 16 2026 09:00:00 GMT+0200 (Central European Summer Time)\n"
    )
    assert run_import(project, tmp_path / "tracker.csv", content).returncode == 0
    [report] = project.get()["items"]
    assert report["context"] == {"Labels": "a", "Labels (2)": "b", "Labels (2) (2)": "c"}
    assert (report["created_at"], report["updated_at"]) == ("2026-08-15T18:12:00Z", "2026-08-16T07:00:00Z")

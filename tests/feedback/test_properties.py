"""After any sequence of operations, the counter tables equal a recount, and paging returns each row once."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from hypothesis import given, settings
from hypothesis import strategies as st

from db.feedback.breakdown import count_by
from db.feedback.counts import count_by_time, read_summary
from db.feedback.write import insert_reports
from domain.common.identifiers import new_id
from domain.common.paging import PageRequest
from domain.feedback.breakdown import BreakdownQuery, Dimension
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.intake import NewReport, Submission
from domain.feedback.listing import FeedbackQuery
from domain.feedback.models import UNRESOLVED, Category, Severity, Status
from domain.feedback.summary import Granularity
from domain.feedback.triage import BulkUpdate
from resolvers.feedback.breakdown import get_feedback_breakdown
from resolvers.feedback.bulk import bulk_update_feedback
from resolvers.feedback.read import list_feedback, page_feedback
from resolvers.feedback.summary import get_feedback_summary
from resolvers.feedback.triage import delete_feedback
from tests.support.projects import run_as_operator

REPORT = {"category": "observation", "description": "x"}

statuses, severities = st.sampled_from(Status), st.sampled_from(Severity)
categories = st.sampled_from([Category.TOOL_ERROR, Category.SYNC_DELAY])
tools = st.sampled_from(["a", "b", "c"])
choices = {"status": statuses, "severity": severities, "category": categories, "tool_name": tools}
simple = choices | {"tool_names": st.lists(tools, min_size=1, max_size=3)}
exclusions = st.lists(st.sets(st.sampled_from(sorted(simple)), min_size=1, max_size=2), min_size=1, max_size=2).flatmap(
    lambda groups: st.tuples(*(st.fixed_dictionaries({name: simple[name] for name in names}) for names in groups))
)
criteria = st.fixed_dictionaries({}, optional=simple | {"not": exclusions})
# The reports of one batch share their time, which makes ties for the sorts.
reports_of = st.fixed_dictionaries(choices | {"tool_name": tools | st.none()})
additions = st.tuples(st.just("add"), st.lists(reports_of, min_size=1, max_size=6))
operations = st.one_of(
    additions,
    st.tuples(st.just("update ids"), st.lists(st.integers(0, 30), min_size=1, max_size=4), statuses),
    st.tuples(st.just("update matches"), criteria.filter(bool), statuses),
    st.tuples(st.just("delete"), st.integers(0, 30)),
)


async def apply(ctx, reports, operation):
    """Apply the operation to the database and to `reports`, its in-memory model."""
    ids = list(reports) or [new_id()]
    match operation:
        case ("add", batch):
            added = {new_id(): dict(fields) for fields in batch}
            rows = [
                NewReport(report_id, Submission.parse(fields | {"description": "x"}), "s", "c", [], fields["status"])
                for report_id, fields in added.items()
            ]
            async with ctx.db.session() as session:
                await insert_reports(session, ctx.caller.project_id, rows)
            reports |= added
        case ("delete", index):
            deleted = ids[index % len(ids)]
            assert await delete_feedback.perform(ctx, {"id": str(deleted)}) == (reports.pop(deleted, None) is not None)
        case (kind, selection, status):
            if kind == "update ids":
                chosen = {ids[index % len(ids)] for index in selection}
                update = {"ids": [str(report_id) for report_id in chosen]}
            else:
                chosen, update = set(matching(reports, selection)), {"filter": selection}
            result = await bulk_update_feedback(ctx, BulkUpdate.parse(update | {"status": status}))
            assert result.updated == len(chosen & set(reports))
            for report_id in chosen & set(reports):
                reports[report_id]["status"] = status


def matching(reports, wanted):
    return [report_id for report_id, fields in reports.items() if matches(fields, wanted)]


def matches(fields, wanted):
    checks = {
        "not": lambda excluded: not any(matches(fields, each) for each in excluded),
        "tool_names": lambda names: fields["tool_name"] in names,
    }
    return all(checks[name](value) if name in checks else fields[name] == value for name, value in wanted.items())


async def read_all_pages(ctx, filter, sort, size, backwards):
    seen, cursor, more = [], None, True
    while more:
        request = PageRequest.parse({"last": size, "before": cursor} if backwards else {"first": size, "after": cursor})
        page = await page_feedback(ctx, filter, sort, request)
        ids = [report.id for report in page.nodes]
        seen = ids + seen if backwards else seen + ids
        cursor, more = (page.start_cursor, page.has_previous) if backwards else (page.end_cursor, page.has_next)
    return seen


@settings(max_examples=60)
@given(
    first=additions,
    rest=st.lists(operations, max_size=10),
    wanted=criteria,
    sort=st.sampled_from(FeedbackSort),
    size=st.integers(1, 4),
)
def test_counts_and_pages_agree_with_a_plain_model(database_url, first, rest, wanted, sort, size):
    async def check(ctx):
        reports = {}
        for operation in [first, *rest]:
            await apply(ctx, reports, operation)

        for narrowing in ({}, wanted):
            summary = await get_feedback_summary(ctx, FeedbackFilter.parse(narrowing))
            for name in ("status", "severity", "category"):
                recount = Counter(reports[report_id][name] for report_id in matching(reports, narrowing))
                assert Counter(getattr(summary, f"by_{name}")) == recount
                buckets = await get_feedback_breakdown(ctx, BreakdownQuery.parse(narrowing | {"by": name}))
                assert {bucket.value: bucket.count for bucket in buckets} == dict(recount)
            counted = [reports[report_id] for report_id in matching(reports, narrowing)]
            urgent = [each for each in counted if each["severity"] == "high" and each["status"] in UNRESOLVED]
            assert (summary.total, summary.unresolved_high) == (len(counted), len(urgent))

        expected = matching(reports, wanted)[:: 1 if sort is FeedbackSort.CREATED_AT_ASC else -1]
        if sort is FeedbackSort.SEVERITY_DESC:
            expected.sort(key=lambda report_id: -reports[report_id]["severity"].rank)
        for backwards in (False, True):
            assert await read_all_pages(ctx, FeedbackFilter.parse(wanted), sort, size, backwards) == expected
        numbered = []
        for number in range(1, len(expected) // size + 2):
            page = await list_feedback(
                ctx, FeedbackQuery.parse(wanted | {"sort": sort, "page": number, "per_page": size})
            )
            numbered += [report.id for report in page.items]
            assert page.total == len(expected)
        assert numbered == expected

    run_as_operator(database_url, uuid4().hex, check)


# Times on, just before and between whole hours, around the midnight at which a week begins.
moments = st.builds(
    lambda hours, seconds: datetime(2026, 3, 2, tzinfo=UTC) + timedelta(hours=hours, seconds=seconds),
    st.integers(-3, 3),
    st.sampled_from([0, 0, -1e-6, 1200, 2400]),
)
environments = st.sampled_from(["production", "staging"])
sent = {"severity": severities, "tool_name": tools | st.none(), "environment": environments | st.none()}
exclusion = st.fixed_dictionaries({"tool_name": tools}) | st.fixed_dictionaries({"severity": severities})
left_out = st.lists(exclusion, min_size=1, max_size=2)


@settings(max_examples=100)
@given(
    received=st.lists(st.tuples(moments, st.fixed_dictionaries(sent)), min_size=6, max_size=20),
    deleted=st.integers(0, 3),
    period=st.fixed_dictionaries({}, optional={"since": moments, "before": moments}),
    wanted=st.fixed_dictionaries({}, optional={"severity": severities, "environment": environments, "not": left_out}),
    granularity=st.sampled_from(Granularity),
)
def test_a_period_s_trend_and_summary_equal_a_recount(database_url, received, deleted, period, wanted, granularity):
    async def check(ctx):
        project_id, filter = ctx.caller.project_id, FeedbackFilter.parse(wanted | period)
        rows = [
            NewReport(new_id(), Submission.parse(REPORT | fields), "s", "c", [], created_at=moment)
            for moment, fields in received
        ]
        async with ctx.db.session() as session:
            await insert_reports(session, project_id, rows)
            for row in rows[:deleted]:
                await delete_feedback.perform(ctx, {"id": str(row.id)})
            origin = granularity.start_of(period.get("since", datetime(2026, 2, 1, tzinfo=UTC)))
            trend = await count_by_time(session, project_id, filter, origin, granularity.span)
            buckets = await count_by(session, project_id, Dimension.ENVIRONMENT, filter, 10)
            return trend, await read_summary(session, project_id, filter), buckets

    counted = [
        (moment, fields)
        for moment, fields in received[deleted:]
        if period.get("since", moment) <= moment
        and ("before" not in period or moment < period["before"])
        and matches(fields, wanted)
    ]
    trend, summary, buckets = run_as_operator(database_url, uuid4().hex, check)
    assert trend == dict(Counter(granularity.start_of(moment) for moment, _ in counted))
    assert Counter(summary.by_severity) == Counter(fields["severity"] for _, fields in counted)
    assert {each.value: each.count for each in buckets} == dict(Counter(fields["environment"] for _, fields in counted))

"""The translation of a filter into SQL, shared by lists, counts, bulk updates and streams.

Each field becomes a SQLAlchemy expression. `filter_condition` combines them for queries built from the table classes,
and `filter_sql` compiles and caches them for hand-written statements.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, ColumnElement, Text, and_, any_, bindparam, cast, false, func, literal_column, true
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import select

from db.core.scope import PROJECT_SQL, in_project
from db.feedback.columns import REPORTS, to_sql
from db.feedback.search import has_entry, matches_search, matches_tsquery
from db.tables.issues import IssueRow
from domain.common.identifiers import as_uuid
from domain.common.jsontext import dumps
from domain.feedback.filters import KIND_FIELDS, FeedbackCriteria, FeedbackFilter
from domain.feedback.models import Severity
from domain.feedback.search.context import context_tsquery

IN_PROJECT = f"f.project_id = {PROJECT_SQL}"

# No change to a report alters whether it matches these.
CONTENT_FIELDS = frozenset({"search", "context"})
_UNTRANSLATED = frozenset({"search", "not_"})
# A new report has no status before its event.
_STATUSES_OF_EVENT = ("coalesce(e.status_before, e.status_after)", "e.status_after")

Condition = ColumnElement[bool]


class Bindings(dict[str, Any]):
    """The parameters of a hand-written statement, collected while its text is built."""

    def bind(self, value: object) -> str:
        name = f"p{len(self)}"
        self[name] = value
        return f"%({name})s"


def literals(choices: Iterable[StrEnum]) -> str:
    """Write enum members into the SQL, so that a prepared plan can use the statistics of each value."""
    return ", ".join(f"'{choice.value}'" for choice in sorted(set(choices)))


class _Translation(NamedTuple):
    # Takes the table's columns, the project's id, and a bound parameter or a tuple of enum members.
    condition: Callable[[Any, int, Any], Condition]
    to_parameter: Callable[[Any], Any] = lambda value: value


def _equals(name: str, row: Any, _: int, value: Any) -> Any:
    if isinstance(value, tuple):
        return row[name].in_([literal_column(literals([choice])) for choice in value])
    return row[name] == value


def _has_severity(row: Any, _: int, severities: tuple[Severity, ...]) -> Any:
    # The indexes hold the rank, not the name.
    return row.severity_rank.in_([literal_column(str(each.rank)) for each in severities]) if severities else false()


def _contains_context(row: Any, _: int, json: Any) -> Condition:
    condition: Condition = row.context.contains(cast(cast(json, Text), JSONB))
    return condition


def _in_issue(row: Any, project_id: int, issue_id: Any) -> Any:
    merged_into = select(IssueRow.merged_into).where(in_project(IssueRow, project_id), IssueRow.id == issue_id)
    return row.issue_id == func.coalesce(merged_into.scalar_subquery(), issue_id)


_SPECIAL = {
    "severity": _Translation(_has_severity),
    "min_severity": _Translation(_has_severity),
    "ticker": _Translation(lambda row, _, ticker: func.upper(row.ticker) == func.upper(ticker)),
    "tool_names": _Translation(lambda row, _, names: row.tool_name == any_(cast(names, ARRAY(Text))), list),
    "context": _Translation(_contains_context, lambda context: dumps(context).decode()),
    "issue_id": _Translation(_in_issue, as_uuid),
    "key_id": _Translation(partial(_equals, "key_id"), as_uuid),
    "since": _Translation(lambda row, _, since: row.created_at >= since),
    "before": _Translation(lambda row, _, before: row.created_at < before),
}


def translate_fields(model: type[FeedbackCriteria]) -> dict[str, _Translation]:
    """Return the translation of each field but `search` and `not`. By default, it must equal its column."""
    names = model.model_fields.keys() - _UNTRANSLATED
    if missing := names - _SPECIAL.keys() - set(REPORTS.c.keys()):
        raise TypeError(f"These filter fields have neither a column nor a translation: {', '.join(sorted(missing))}")
    return {name: _SPECIAL.get(name) or _Translation(partial(_equals, name)) for name in names}


_TRANSLATIONS = translate_fields(FeedbackFilter)


def _values(filter: FeedbackCriteria, without: frozenset[str] = frozenset()) -> Iterator[tuple[str, Any]]:
    yield from filter.kinds.items()
    for name in sorted(filter.narrowed_by - KIND_FIELDS - without - _UNTRANSLATED):
        yield name, _TRANSLATIONS[name].to_parameter(getattr(filter, name))


def _entry_condition(search: str | None, context_query: str | None) -> Condition:
    conditions = [matches_search(search)] if search else []
    return and_(*conditions, *([matches_tsquery(context_query)] if context_query else []))


def _sought(filter: FeedbackCriteria) -> tuple[str | None, str | None]:
    return filter.search, context_tsquery(filter.context) if filter.context else None


def filter_condition(filter: FeedbackFilter, project_id: int, *, recheck: bool = False) -> Condition:
    """Return the filter as a condition on `FeedbackRow`. Use it together with `in_project`.

    `recheck` leaves out `CONTENT_FIELDS`, for reports that are known to have matched.
    """
    # A comparison with a missing value is null, and must not leave the report out.
    kept = (_condition(exclusion, project_id).is_not(true()) for exclusion in filter.not_ or ())
    return and_(_condition(filter, project_id, recheck=recheck), *kept)


def _condition(criteria: FeedbackCriteria, project_id: int, *, recheck: bool = False) -> Condition:
    conditions = [
        _TRANSLATIONS[name].condition(
            REPORTS.c, project_id, value if isinstance(value, tuple) else bindparam(None, value)
        )
        for name, value in _values(criteria, CONTENT_FIELDS if recheck else frozenset())
    ]
    if not recheck and any(sought := _sought(criteria)):
        conditions.append(has_entry(REPORTS.c, project_id, _entry_condition(*sought)))
    return and_(true(), *conditions)


def filter_sql(filter: FeedbackFilter, bindings: Bindings, *, on_event: bool = False) -> str:
    """Return the same condition as SQL on `mcp_feedback f`.

    With `on_event`, the status may be the one before or after the row of `events e`, and a search needs the report's
    row of `feedback_search s`.
    """
    exclusions = filter.not_ or ()

    def with_status(status: str | None) -> str:
        kept = (f"({_sql(exclusion, bindings, status)}) IS NOT TRUE" for exclusion in exclusions)
        return " AND ".join([_sql(filter, bindings, status, has_entry_row=on_event), *kept])

    if on_event and any(part.status for part in (filter, *exclusions)):
        return f"({' OR '.join(map(with_status, _STATUSES_OF_EVENT))})"
    return with_status(None)


def _sql(criteria: FeedbackCriteria, bindings: Bindings, status: str | None, *, has_entry_row: bool = False) -> str:
    conditions = [
        _compile(name, value, status)
        if isinstance(value, tuple)
        else _compile(name, None, None).replace("%(value)s", bindings.bind(value))
        for name, value in _values(criteria)
    ]
    if has_entry_row:
        conditions += [entry_sql(criteria.search)] if criteria.search else []
    elif any(sought := _sought(criteria)):
        conditions.append(
            f"EXISTS (SELECT FROM feedback_search s WHERE s.project_id = {PROJECT_SQL} AND s.feedback_id = f.id "
            f"AND {entry_sql(*sought)})"
        )
    return " AND ".join(conditions) or "true"


@lru_cache(maxsize=2048)
def entry_sql(search: str | None, context_query: str | None = None) -> str:
    """Return a condition on `feedback_search s`. Its shape follows the search, so its values are written into it."""
    return f"({to_sql(_entry_condition(search, context_query), inline=True)})"


@cache
def _compile(name: str, choices: tuple[StrEnum, ...] | None, status: str | None) -> str:
    """`status` is the SQL to read in place of the report's status."""
    row: Any = {name: literal_column(status)} if status and name == "status" else REPORTS.alias("f").c
    # Only the text is kept, so any project id will do. The statement binds `project` itself.
    return f"({to_sql(_TRANSLATIONS[name].condition(row, 0, bindparam('value') if choices is None else choices))})"


def can_prepare(filter: FeedbackFilter) -> bool:
    """Return False if the best plan depends on the filter's values, as it does with the GIN index."""
    return not any(part.narrowed_by & CONTENT_FIELDS for part in (filter, *(filter.not_ or ())))


def where_sql(filter: FeedbackFilter, bindings: Bindings) -> str:
    """Return `filter_sql`, narrowed to the project."""
    return f"{IN_PROJECT} AND {filter_sql(filter, bindings)}"

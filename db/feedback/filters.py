"""The translation of a filter into a condition on `mcp_feedback f`, for lists, counts, bulk updates and streams."""

from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import and_

from db.core.scope import PROJECT_SQL
from db.feedback.columns import DIALECT, REPORTS
from db.feedback.search import matches_search, matches_tsquery
from db.privacy.users import user_hash_sql
from domain.common.identifiers import as_uuid
from domain.common.jsontext import dumps
from domain.common.tool_names import without_prefix
from domain.feedback.filters import KIND_FIELDS, FeedbackCriteria, FeedbackFilter
from domain.feedback.search.context import context_tsquery

IN_PROJECT = f"f.project_id = {PROJECT_SQL}"
# This SQL function is `without_prefix`.
BARE_TOOL = "bare_tool_name(f.tool_name)"

# These use the GIN index, and triage never changes whether a report matches them.
CONTENT_FIELDS = frozenset({"search", "context"})
_UNTRANSLATED = KIND_FIELDS | {"search", "not_"}
# A new report has no status before its event.
_STATUSES_OF_EVENT = ("coalesce(e.status_before, e.status_after)", "e.status_after")


class Bindings(dict[str, Any]):
    """The parameters of a hand-written statement, collected while its text is built."""

    def bind(self, value: object) -> str:
        name = f"p{len(self)}"
        self[name] = value
        return f"%({name})s"


def literals(choices: Iterable[StrEnum]) -> str:
    """Write enum members into the SQL, so that a prepared plan can use the statistics of each value."""
    return ", ".join(f"'{choice.value}'" for choice in sorted(set(choices)))


# Takes a filter's value and `Bindings.bind`, and returns a condition.
_Translation = Callable[[Any, Callable[[object], str]], str]


def _has_tool(names: Sequence[str], bind: Callable[[object], str]) -> str:
    """A name without a client's prefix matches with any prefix too. A name with one matches only as it is."""
    bare = list(map(without_prefix, names))
    # Only with `=` does the index give the rows in the list's order.
    condition = f"{BARE_TOOL} = {bind(bare[0]) if len(bare) == 1 else f'ANY({bind(bare)}::text[])'}"
    if bare == list(names):
        return condition
    return f"{condition} AND ARRAY[f.tool_name, {BARE_TOOL}] && {bind(list(names))}::text[]"


def _in_issue(issue_id: str, bind: Callable[[object], str]) -> str:
    id = bind(as_uuid(issue_id))
    merged_into = f"SELECT merged_into FROM issues WHERE project_id = {PROJECT_SQL} AND id = {id}"
    return f"f.issue_id = coalesce(({merged_into}), {id})"


def _equals(column: str) -> _Translation:
    return lambda value, bind: f"f.{column} = {bind(value)}"


_SPECIAL: dict[str, _Translation] = {
    "ticker": lambda ticker, bind: f"upper(f.ticker) = upper({bind(ticker)}::text)",
    "tool_name": lambda name, bind: _has_tool([name], bind),
    "tool_names": _has_tool,
    "symptom": lambda symptoms, _: f"f.problem_symptom IN ({literals(symptoms)})",
    "failure_kind": lambda kinds, _: f"f.failure_kind IN ({literals(kinds)})",
    "context": lambda context, bind: f"f.context @> {bind(dumps(context).decode())}::text::jsonb",
    "issue_id": _in_issue,
    "key_id": lambda key_id, bind: f"f.key_id = {bind(as_uuid(key_id))}",
    "user_id": lambda user_id, _: f"f.user_hash = {user_hash_sql(user_id)}",
    "since": lambda since, bind: f"f.created_at >= {bind(since)}",
    "before": lambda before, bind: f"f.created_at < {bind(before)}",
}


def translate_fields(model: type[FeedbackCriteria]) -> dict[str, _Translation]:
    """Return the translation of each field but `search`, `not` and the kind's. By default, it must equal its column."""
    names = model.model_fields.keys() - _UNTRANSLATED
    if missing := names - _SPECIAL.keys() - set(REPORTS.c.keys()):
        raise TypeError(f"These filter fields have neither a column nor a translation: {', '.join(sorted(missing))}")
    return {name: _SPECIAL.get(name) or _equals(name) for name in names}


_TRANSLATIONS = translate_fields(FeedbackFilter)


def where_sql(filter: FeedbackFilter, bindings: Bindings) -> str:
    """Return `filter_sql`, narrowed to the project."""
    return f"{IN_PROJECT} AND {filter_sql(filter, bindings)}"


def excluded_sql(filter: FeedbackFilter, bindings: Bindings) -> str:
    """Return the condition for the reports that would match, if the filter's `not` did not leave them out."""
    excluded = " OR ".join(f"({_criteria_sql(exclusion, bindings, 'f.status')})" for exclusion in filter.not_ or ())
    return f"{IN_PROJECT} AND {_criteria_sql(filter, bindings, 'f.status')} AND ({excluded})"


def filter_sql(filter: FeedbackFilter, bindings: Bindings, *, on_event: bool = False) -> str:
    """With `on_event`, the statement must join the report's row of `feedback_search s` and a row of `events e`.

    A status then matches if the report had it before or after that event.
    """
    exclusions = filter.not_ or ()

    def with_status(status: str) -> str:
        # A comparison with a missing value is null, and must not leave the report out.
        kept = (f"({_criteria_sql(exclusion, bindings, status)}) IS NOT TRUE" for exclusion in exclusions)
        return " AND ".join([_criteria_sql(filter, bindings, status, has_entry_row=on_event), *kept])

    if on_event and any(part.status for part in (filter, *exclusions)):
        return f"({' OR '.join(map(with_status, _STATUSES_OF_EVENT))})"
    return with_status("f.status")


def _criteria_sql(criteria: FeedbackCriteria, bindings: Bindings, status: str, *, has_entry_row: bool = False) -> str:
    conditions = [_kind_sql(name, choices, status) for name, choices in criteria.kinds.items()]
    for name in sorted(criteria.narrowed_by - _UNTRANSLATED):
        conditions.append(_TRANSLATIONS[name](getattr(criteria, name), bindings.bind))
    if has_entry_row:
        conditions += [entry_sql(criteria.search)] if criteria.search else []
    elif any(sought := (criteria.search, context_tsquery(criteria.context) if criteria.context else None)):
        conditions.append(
            f"EXISTS (SELECT FROM feedback_search s WHERE s.project_id = {PROJECT_SQL} AND s.feedback_id = f.id "
            f"AND {entry_sql(*sought)})"
        )
    return " AND ".join(conditions) or "true"


def _kind_sql(name: str, choices: tuple[Any, ...], status: str) -> str:
    if name == "severity":
        # The indexes hold the rank, not the name.
        return f"f.severity_rank IN ({', '.join(str(each.rank) for each in choices)})" if choices else "false"
    return f"{status if name == 'status' else f'f.{name}'} IN ({literals(choices)})"


@lru_cache(maxsize=2048)
def entry_sql(search: str | None, context_query: str | None = None) -> str:
    """Return a condition on `feedback_search s`. Each search needs other SQL anyway, so its words are written in."""
    conditions = [matches_search(search)] if search else []
    conditions += [matches_tsquery(context_query)] if context_query else []
    return f"({and_(*conditions).compile(dialect=DIALECT, compile_kwargs={'literal_binds': True})})"


def can_prepare(filter: FeedbackFilter) -> bool:
    """Return False if the best plan depends on the filter's values, as it does with the GIN index."""
    # One environment may have nearly every report, and another a handful.
    if filter.environment and not filter.is_by_kind:
        return False
    return not any(part.narrowed_by & CONTENT_FIELDS for part in (filter, *(filter.not_ or ())))

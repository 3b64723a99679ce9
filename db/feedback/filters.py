"""A filter as SQL. Lists, counts, bulk updates and streams all match through this one translation."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from psycopg.types.json import Jsonb

from domain.common.identifiers import as_uuid
from domain.feedback.filters import FeedbackFilter

# The subquery hides the value, so that the planner assumes an average project. It would take one that is newer than its
# statistics for a single row, find every index equally good, and walk the whole project for each look-up.
IN_PROJECT = "f.project_id = (SELECT %(project)s::int)"

_EXACT = ("portfolio_name", "session_id", "tool_name", "client_type", "release")
_TERM = re.compile(r'(-?)(?:"([^"]*)"?|([^\s"]+))')
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]+")


class Bindings(dict[str, Any]):
    """A statement's parameters, gathered as its text is built."""

    def bind(self, value: object) -> str:
        name = f"p{len(self)}"
        self[name] = value
        return f"%({name})s"


def literals(choices: Iterable[StrEnum]) -> str:
    """Enum members go into the text, so that a prepared plan knows how common they are."""
    return ", ".join(f"'{choice}'" for choice in sorted(set(choices)))


def web_search(search: str) -> str:
    """Splits each term at punctuation, as the stored words are, and keeps its parts together as a phrase."""
    terms = []
    for negation, phrase, word in _TERM.findall(search):
        if word.lower() == "or" and not negation:
            terms.append("or")
        elif words := _PUNCTUATION.sub(" ", phrase or word).strip():
            terms.append(f'{negation}"{words}"')
    return " ".join(terms)


def matching(filter: FeedbackFilter, bindings: Bindings, *, statuses: tuple[str, ...] = ("f.status",)) -> str:
    """The condition on `mcp_feedback AS f`. A status criterion holds if any of the `statuses` columns meets it."""
    if not filter.narrowed_by:
        return "true"
    bind = bindings.bind
    conditions = [f"f.{name} = {bind(getattr(filter, name))}" for name in _EXACT if name in filter.narrowed_by]
    if filter.status:
        conditions.append("(" + " OR ".join(f"{column} IN ({literals(filter.status)})" for column in statuses) + ")")
    if filter.severity or filter.min_severity:
        ranks = ", ".join(str(severity.rank) for severity in filter.severities)
        conditions.append(f"f.severity_rank IN ({ranks})" if ranks else "false")
    if filter.category:
        conditions.append(f"f.category IN ({literals(filter.category)})")
    if filter.ticker:
        conditions.append(f"upper(f.ticker) = upper({bind(filter.ticker)})")
    if filter.context:
        conditions.append(f"f.context <> '{{}}' AND f.context @> {bind(Jsonb(filter.context))}")
    if filter.issue_id:
        named = bind(as_uuid(filter.issue_id))
        survivor = f"SELECT merged_into FROM issues WHERE project_id = %(project)s AND id = {named}"
        conditions.append(f"f.issue_id = coalesce(({survivor}), {named})")
    if filter.search:
        conditions.append(f"f.words @@ websearch_to_tsquery('simple', {bind(web_search(filter.search))})")
    if filter.since:
        conditions.append(f"f.created_at >= {bind(filter.since)}")
    if filter.before:
        conditions.append(f"f.created_at < {bind(filter.before)}")
    return " AND ".join(conditions)


def may_prepare(filter: FeedbackFilter) -> bool | None:
    """For these criteria the best plan depends on the value, so each statement is planned anew."""
    return False if filter.search or filter.context else None


def selecting(filter: FeedbackFilter, bindings: Bindings) -> str:
    """As `matching`, within the project."""
    in_project = "f.project_id = %(project)s" if may_prepare(filter) is False else IN_PROJECT
    return f"{in_project} AND {matching(filter, bindings)}"

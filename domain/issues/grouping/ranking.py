"""Score a report against its candidates, and choose the issues that it fits and those to suggest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nlargest
from operator import attrgetter, itemgetter
from typing import NamedTuple
from uuid import UUID

from domain.issues.grouping.features import Features
from domain.issues.grouping.matching import Pattern, are_distinct, can_join_by_text, has_other_tool
from domain.issues.grouping.score import Weights, both_summarised, compare, probability

# A report joins an issue above these odds. A pair without summaries has only its text to go by, and needs more.
_JOIN_ODDS, _JOIN_ODDS_BY_TEXT = 3, 7
# The best of many patterns can resemble a report by chance. Once more patterns than this share a word with it, the
# odds for summaries, and the least cosine for texts, rise in proportion.
_USUAL_NEIGHBOURS = 25
# The range of that cosine. The highest also applies if neither report names a tool.
_LEAST_COSINE, _HIGHEST_COSINE = 0.15, 0.5
# A merge is suggested above this probability, or without summaries above this cosine of the texts.
_SUGGEST_PROBABILITY, _SUGGEST_COSINE = 0.2, 0.06
_MAX_SUGGESTIONS = 3


class Scored(NamedTuple):
    margin: float
    """By how much the log-odds exceed those that a join needs."""
    similarity: float
    """From 0 to 1. It is 0 if the pair is not worth suggesting."""
    pattern: Pattern
    features: Features


def score_issues(
    new: Features, candidates: Sequence[tuple[UUID, Pattern, Features]], neighbours: int, weights: Weights
) -> list[list[Scored]]:
    """Return each issue's scored patterns. `neighbours` is how many patterns the candidates were chosen from."""
    crowding = max(neighbours / _USUAL_NEIGHBOURS, 1)
    least_cosine = min(_LEAST_COSINE * crowding, _HIGHEST_COSINE)
    threshold, threshold_by_text = math.log(_JOIN_ODDS * crowding), math.log(_JOIN_ODDS_BY_TEXT)
    compared = compare(new, [(issue_id.int, old) for issue_id, _, old in candidates])
    by_issue = defaultdict[int, list[Scored]](list)
    for (issue_id, pattern, old), pair in zip(candidates, compared, strict=True):
        if both_summarised(new, old):
            log_odds = pair.log_odds(weights.both_summarised)
            margin, similarity = log_odds - threshold, probability(log_odds)
            is_near = similarity > _SUGGEST_PROBABILITY
        else:
            margin, similarity = pair.log_odds(weights.otherwise) - threshold_by_text, min(pair.text, 1.0)
            is_near = similarity > _SUGGEST_COSINE and not pair.different_tools
            if pair.text < (least_cosine if new.tool or old.tool else _HIGHEST_COSINE) or not can_join_by_text(
                new, old
            ):
                margin = min(margin, 0)
        by_issue[issue_id.int].append(Scored(margin, similarity if is_near else 0, pattern, old))
    return list(by_issue.values())


def fitting(new: Features, issues: Iterable[Sequence[Scored]]) -> list[Scored]:
    """Return the best pattern of each issue that the report may join, best issue first.

    An issue's score is halfway between its best pattern's and the mean, so that one stray report attracts no others.
    """
    fits = []
    for scored in issues:
        margins = [0 if each.margin > 0 and are_distinct(new, each.features) else each.margin for each in scored]
        total = max(margins) + sum(margins) / len(margins)
        if total > 0 and not (
            scored[0].pattern.is_dismissed or has_other_tool(new, [each.features for each in scored])
        ):
            fits.append((total, scored[margins.index(max(margins))]))
    return [best for _, best in sorted(fits, key=itemgetter(0), reverse=True)]


def suggested(issues: Iterable[Sequence[Scored]]) -> dict[UUID, float]:
    near = sorted((each for scored in issues for each in scored if each.similarity), key=attrgetter("similarity"))
    best_of_issue = {each.pattern.issue_id: each.similarity for each in near}
    return dict(nlargest(_MAX_SUGGESTIONS, best_of_issue.items(), key=itemgetter(1)))

"""SQL fragments that decide which of an agent's ratings count as scores.

Don't prepare statements that use them: agents differ so much in size that no single plan suits them all.
"""

from decimal import Decimal
from typing import Any

from domain.reputation.ingest.models import MEASURE_TAGS
from domain.reputation.periods import Span
from domain.reputation.records import Exclusion
from domain.reputation.scores import Agent

MEASURES = "ARRAY[" + ", ".join(f"'{tag}'" for tag in sorted(MEASURE_TAGS)) + "]"
OF_AGENT = "chain_id = %(chain)s AND agent_id = %(agent)s"
IN_SPAN = "timestamp >= %(start)s AND timestamp < %(end)s"
IS_SCORE = f"score IS NOT NULL AND NOT revoked AND tag1 <> ALL({MEASURES} || %(flags)s::text[])"
AGENT_SCORES = f"ratings WHERE {OF_AGENT} AND {IN_SPAN} AND {IS_SCORE}"
HAS_TAG = "%(tag)s IN (tag1, tag2)"

# The reason why a rating is excluded from statistics, or null for a score.
EXCLUSION = f"""
    CASE WHEN revoked THEN '{Exclusion.REVOKED}'
         WHEN tag1 = ANY({MEASURES}) THEN '{Exclusion.MEASURE}'
         WHEN (ratings.chain_id, tag1) IN (SELECT chain_id, tag FROM rating_tags WHERE is_flag) THEN '{Exclusion.FLAG}'
         WHEN score IS NULL THEN '{Exclusion.OUT_OF_RANGE}'
    END
"""


def parameters(agent: Agent, span: Span | None = None, **more: Any) -> dict[str, Any]:
    bounds = span._asdict() if span else {}
    return {"chain": agent.chain_id, "agent": Decimal(agent.agent_id), "flags": agent.flag_tags, **bounds, **more}

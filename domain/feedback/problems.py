"""Repair of the fields in which a report names its problem. They only aid grouping, so none can refuse a report."""

from hashlib import sha256
from typing import Any

from domain.common.errors import InvalidInput, TooLarge
from domain.common.inputs import MAX_SHORT_TEXT, normalize_name
from domain.common.jsontext import dumps
from domain.feedback.models import Category, Symptom
from domain.feedback.repairs import Repairer

PROBLEM_FIELDS = ("problem_summary", "problem_subject", "problem_symptom", "problem_key")
_WISH_CATEGORIES = {normalize_name(name): name for name in ("feature_request", "missing_capability")}
_DIGEST_LENGTH = 16


def pop_problem(fields: dict[str, Any], repairer: Repairer) -> dict[str, Any]:
    """Remove the problem fields from `fields`, and return valid ones. A wish also gets its category."""
    problem: dict[str, Any] = {}
    for name in PROBLEM_FIELDS:
        if name in fields and (text := _as_text(fields.pop(name), name, repairer)):
            problem[name] = _symptom(text, repairer) if name == "problem_symptom" else _shorten(text, name, repairer)
    category = fields.get("category")
    if isinstance(category, str) and (wish := _WISH_CATEGORIES.get(normalize_name(category))):
        repairer.record("category", f"{wish} became observation, with the symptom unsupported")
        problem |= {"category": Category.OBSERVATION, "problem_symptom": Symptom.UNSUPPORTED}
    return problem


def _as_text(value: object, name: str, repairer: Repairer) -> str | None:
    if isinstance(value, str):
        return repairer.text(value.strip(), name)
    try:
        # An empty list or object names no problem, and as a key it would join unrelated reports.
        return None if value in ([], {}) else dumps(repairer.json(value, name)).decode()
    except (InvalidInput, TooLarge):
        repairer.record(name, "could not be read, and was dropped")
        return None


def _symptom(text: str, repairer: Repairer) -> Symptom:
    try:
        return Symptom(text)
    except ValueError:
        repairer.record("problem_symptom", "an unknown word became other")
        return Symptom.OTHER


def _shorten(text: str, name: str, repairer: Repairer) -> str:
    if len(text) <= MAX_SHORT_TEXT:
        return text
    repairer.record(name, f"was cut to {MAX_SHORT_TEXT} characters")
    # Keys that differ only after the cut must stay distinct.
    ending = "…" + (sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH] if name == "problem_key" else "")
    return text[: MAX_SHORT_TEXT - len(ending)] + ending

"""Index terms for the context filter: a hash of each scalar with its path, as in Postgres's `jsonb_path_ops`.

The number of terms is limited. A member of the context with too many scalars gets a single term, the hash of its key,
and every filter on that member accepts that term too. The terms only find candidates, whose contexts are then compared
with the filter.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from zlib import crc32

_MAX_TERMS_OF_MEMBER = 100
_MAX_TERMS = 500
_MAX_TERMS_SOUGHT = 10
# No word starts with this character.
_TOO_LARGE = "#"


def context_terms(context: Mapping[str, Any]) -> list[str]:
    terms: list[str] = []
    for key, value in context.items():
        scalars = list(islice(_scalar_terms(key, value), _MAX_TERMS_OF_MEMBER + 1))
        terms += scalars if len(scalars) <= _MAX_TERMS_OF_MEMBER else [_term(key)]
        if len(terms) > _MAX_TERMS:
            return [_TOO_LARGE]
    return terms


def context_tsquery(part: Mapping[str, Any]) -> str | None:
    """Return a query that every context which contains `part` matches, or None if `part` has no scalar."""
    wanted = (f"('{term}' | '{_term(key)}')" for key, value in part.items() for term in _scalar_terms(key, value))
    required = " & ".join(islice(wanted, _MAX_TERMS_SOUGHT))
    return f"{required} | '{_TOO_LARGE}'" if required else None


def _scalar_terms(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _scalar_terms(f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from _scalar_terms(path, item)
    elif value is None or isinstance(value, str | bool):
        yield _term(f"{path}={value}")
    else:
        # Equal numbers need equal terms, however they are written. Adding zero turns -0.0 into 0.0.
        yield _term(f"{path}={float(str(value)) + 0.0}")


def _term(text: str) -> str:
    return f"{_TOO_LARGE}{crc32(text.encode()):x}"

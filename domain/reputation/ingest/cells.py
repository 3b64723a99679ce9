"""Typed access to the cells of a row of chain data."""

import re
import time
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from domain.common.errors import InvalidInput
from domain.common.inputs import is_blank
from domain.common.times import to_microseconds
from domain.feedback.repairs import storable
from domain.reputation.ingest.models import (
    ADDRESS,
    MAX_BIGINT,
    MAX_CLIENT_LENGTH,
    MAX_DECIMALS,
    MAX_VALUE,
    OFF_CHAIN,
    normalise_address,
)
from domain.transfer.cells import bad_value, is_whole, read_number, read_time, read_whole, refuse_future
from domain.transfer.rows import Row, column_key

_HASH = re.compile(r"0x[0-9a-f]{64}")
_HEX_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,64}")
_BOOLEANS = {"true": True, "yes": True, "1": True, "t": True, "false": False, "no": False, "0": False, "f": False}

# Each column, with the other names that the registries' interfaces and common indexers give it.
_ALIASES = {
    "agentId": ["tokenId"],
    "clientAddress": ["client"],
    "feedbackIndex": [],
    "value": [],
    "score": [],
    "valueDecimals": ["decimals"],
    "tag1": [],
    "tag2": [],
    "endpoint": [],
    "fileUri": ["feedbackUri"],
    "fileHash": ["feedbackHash"],
    "revoked": ["isRevoked"],
    "timestamp": ["blockTimestamp", "registeredAt"],
    "blockNumber": [],
    "logIndex": [],
    "chainId": [],
    "txHash": ["transactionHash"],
    "owner": [],
    "tokenUri": ["agentUri"],
    "contract": [],
    "validatorAddress": ["validator"],
    "requestHash": [],
    "requestUri": [],
    "response": [],
    "responseUri": [],
    "responseHash": [],
    "tag": [],
}
COLUMNS = {column_key(spelling): name for name, others in _ALIASES.items() for spelling in (name, *others)}
_CANONICAL_KEYS = frozenset(map(column_key, _ALIASES))


class Cells:
    def __init__(self, row: Row, chain_id: int) -> None:
        self._notation = row.notation
        self._chain_id = chain_id
        self._values = _by_column(row.fields)

    def has(self, column: str) -> bool:
        return column in self._values

    def require(self, column: str) -> Any:
        if column not in self._values:
            raise InvalidInput(f"{column} is required, and cannot be blank.", column)
        return self._values[column]

    def whole(self, column: str, maximum: int = MAX_BIGINT) -> int:
        value = self.require(column)
        if isinstance(value, str) and "x" in value and _HEX_NUMBER.fullmatch(value.strip()):
            value = int(value, 16)
        return read_whole(value, column, self._notation, maximum)

    def whole_or_zero(self, column: str, maximum: int = MAX_BIGINT) -> int:
        return self.whole(column, maximum) if self.has(column) else 0

    def seconds(self, column: str) -> int:
        value = self.require(column)
        is_plain = isinstance(value, str) and len(value) == 10 and value.isascii() and value.isdigit()
        if is_plain and int(value) <= time.time():
            return int(value)
        return to_microseconds(refuse_future(read_time(value, column, self._notation), column)) // 1_000_000

    def text(self, column: str) -> str | None:
        value = self._values.get(column)
        if isinstance(value, dict | list):
            raise bad_value(column, value, "is not text")
        return None if value is None else storable(str(value).strip())

    def tag(self, column: str) -> str | None:
        # Tags are compared, and some systems save accents as combining characters.
        return (text := self.text(column)) and normalize("NFC", text)

    def boolean(self, column: str) -> bool:
        answer = _BOOLEANS.get(str(self._values.get(column, False)).strip().lower())
        if answer is None:
            raise bad_value(column, self._values[column], "is neither true nor false")
        return answer

    def address(self, column: str) -> str:
        return self._identifier(column, ADDRESS, "an address: 0x and 40 hexadecimal digits")

    def hash(self, column: str) -> str:
        return self._identifier(column, _HASH, "a hash: 0x and 64 hexadecimal digits")

    def _identifier(self, column: str, shape: re.Pattern[str], what: str) -> str:
        given = self.require(column)
        name = normalise_address(self.tag(column) or "")
        if self._chain_id != OFF_CHAIN and not shape.fullmatch(name):
            raise bad_value(column, given, f"is not {what}. Only chain {OFF_CHAIN} takes other names")
        if len(name) > MAX_CLIENT_LENGTH:
            raise bad_value(column, given, f"is over {MAX_CLIENT_LENGTH} characters long")
        return name

    def fixed_point(self) -> tuple[int, int]:
        """Return a rating's integer value and its number of decimals: 99.77 gives (9977, 2)."""
        column = "score" if self.has("score") and not self.has("value") else "value"
        given, decimals = self.require(column), self.whole_or_zero("valueDecimals", MAX_DECIMALS)
        if decimals:
            number = read_number(given, column, self._notation, is_whole)
        else:
            # As a score, 87,125 is a fraction. As a value it could be either.
            number = read_number(given, column, self._notation, lambda n: column == "value" or 0 <= n <= 100)
        numerator, denominator = number.as_integer_ratio()
        if denominator > 1 and decimals:
            fix = "Give the registry's whole number, or leave valueDecimals empty"
            raise bad_value(column, given, f"has a fraction although valueDecimals is {decimals}. {fix}")
        places = next((n for n in range(MAX_DECIMALS + 1) if 10**n % denominator == 0), None)
        if places is None:
            raise bad_value(column, given, f"has over {MAX_DECIMALS} decimals")
        value: int = numerator * 10**places // denominator
        if abs(value) > MAX_VALUE:
            raise bad_value(column, given, "is beyond the registry's limit of 1e38")
        return value, decimals or places


def _by_column(fields: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for spelling, value in fields.items():
        key = column_key(spelling)
        name = COLUMNS.get(key)
        if name and not is_blank(value) and (name not in values or key in _CANONICAL_KEYS):
            values[name] = value
    return values

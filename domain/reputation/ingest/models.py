"""The ERC-8004 records that sync and import pass to the database."""

import re
from dataclasses import dataclass
from typing import Any

# Tags whose values are quantities in some unit, whatever their size.
MEASURE_TAGS = frozenset(
    {"reachable", "ownerVerified", "responseTime", "blocktimeFreshness", "revenues", "tradingYield"}
)

# A tag is a flag once this many clients have used it, and this share of them only ever with 0 or 1.
FLAG_MIN_CLIENTS = 5
FLAG_MIN_PERCENT = 95

ADDRESS = re.compile(r"0x[0-9a-f]{40}")
OFF_CHAIN = 0
# The file of records that came through a pipe, or were imported before files were recorded.
UNNAMED_FILE = "-"
MAX_AGENT_ID = 2**256 - 1
MAX_VALUE = 10**38
MAX_DECIMALS = 18
MAX_BIGINT = 2**63 - 1
# Two tags and a client's name must fit in one index entry, at four bytes a character.
MAX_TAG_LENGTH = 200
MAX_CLIENT_LENGTH = 200


def normalise_address(address: str) -> str:
    """Normalise an address or a hash for storage."""
    return address.strip().lower()


def exact_value(value: int, decimals: int) -> str:
    """Format a fixed-point value with every digit: 9977 with 2 decimals is `99.77`."""
    whole, fraction = divmod(abs(value), 10**decimals)
    digits = f"{whole}.{fraction:0{decimals}d}" if decimals else str(whole)
    return f"-{digits}" if value < 0 else digits


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One event that concerns an agent. Times are Unix seconds, and 0 means an unknown time or position."""

    agent_id: int
    timestamp: int = 0
    block_number: int = 0
    log_index: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Rating(Record):
    client: str
    feedback_index: int
    value: int
    value_decimals: int = 0
    tag1: str = ""
    tag2: str = ""
    endpoint: str | None = None
    file_uri: str | None = None
    file_hash: str | None = None

    @property
    def score(self) -> float | None:
        """Return the value if it is in 0..100. Its tag or a revocation may still exclude it from statistics."""
        unit: int = 10**self.value_decimals
        return self.value / unit if 0 <= self.value <= 100 * unit else None

    @property
    def is_graded(self) -> bool:
        """Return whether the value is neither 0 nor 1, the values of a flag."""
        return self.value not in (0, 10**self.value_decimals)


@dataclass(frozen=True, slots=True, kw_only=True)
class Revocation(Record):
    client: str
    feedback_index: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Reinstatement(Record):
    """A file's statement that a rating is not revoked. It lifts a revocation that came from a file."""

    client: str
    feedback_index: int


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentEvent(Record):
    """A registration, a transfer or a new URI. A field that is `None` leaves the agent's value unchanged."""

    is_registration: bool = False
    owner: str | None = None
    token_uri: str | None = None
    profile: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidationEvent(Record):
    contract: str
    request_hash: str
    validator: str
    uri: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidationRequest(ValidationEvent):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidationResponse(ValidationEvent):
    score: int
    response_hash: str | None = None
    tag: str | None = None

"""Convert rows of chain data to records. A row's columns determine its kind."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import lru_cache
from typing import Any

from domain.common.errors import InvalidInput
from domain.reputation.ingest.cells import COLUMNS, Cells
from domain.reputation.ingest.models import (
    MAX_AGENT_ID,
    AgentEvent,
    Rating,
    Record,
    Reinstatement,
    Revocation,
    ValidationRequest,
    ValidationResponse,
)
from domain.reputation.ingest.profiles import embedded_profile
from domain.transfer.cells import bad_value
from domain.transfer.rows import Layout, Row, column_key


class Kind(StrEnum):
    RATING = "ratings"
    REVOCATION = "revocations"
    REQUEST = "validation requests"
    RESPONSE = "validation responses"
    AGENT = "agents"


_RATING_KEY = ("agentId", "clientAddress", "feedbackIndex")
_VALIDATION_KEY = ("agentId", "contract", "validatorAddress", "requestHash")
_REQUIRED = {
    Kind.RATING: (*_RATING_KEY, "timestamp"),
    Kind.REVOCATION: _RATING_KEY,
    Kind.REQUEST: _VALIDATION_KEY,
    Kind.RESPONSE: (*_VALIDATION_KEY, "response"),
    Kind.AGENT: ("agentId", "owner"),
}
_NEEDS = "agentId and either clientAddress and feedbackIndex, or requestHash, or owner"

# Any other column might be a rating's value under an unknown name, and such a file must revoke nothing.
_REVOCATION_COLUMNS = frozenset({*_RATING_KEY, "timestamp", "blockNumber", "logIndex", "chainId", "txHash", "contract"})


@lru_cache(maxsize=256)
def _kind_of(spellings: tuple[str, ...], are_revocations: bool) -> Kind:
    keys = [column_key(spelling) for spelling in spellings]
    names = {COLUMNS[key] for key in keys if key in COLUMNS}
    if names & {"value", "score"} and "requestHash" not in names:
        kind = Kind.RATING
    elif "requestHash" in names:
        kind = Kind.RESPONSE if names & {"response", "responseUri", "responseHash", "score"} else Kind.REQUEST
    elif names & {"clientAddress", "feedbackIndex"}:
        others = [
            name for name, key in zip(spellings, keys, strict=True) if COLUMNS.get(key) not in _REVOCATION_COLUMNS
        ]
        if others and not are_revocations:
            raise InvalidInput(
                f"The columns may be those of ratings, but none is named value or score. If {others[0][:80]!r} or "
                "another holds the score, rename it. If the rows are revocations, pass --revocations."
            )
        kind = Kind.REVOCATION
    elif names & {"owner", "tokenUri"}:
        kind = Kind.AGENT
    else:
        raise InvalidInput(f"The columns fit no kind of chain data, which needs {_NEEDS}.")
    if missing := [name for name in _REQUIRED[kind] if name not in names]:
        raise InvalidInput(f"The columns are those of {kind}, which also need {', '.join(missing)}.")
    return kind


class RecordReader:
    """A converter for one file's rows, which remembers the kinds that it has seen."""

    def __init__(self, chain_id: int, *, are_revocations: bool) -> None:
        self._chain_id = chain_id
        self._are_revocations = are_revocations
        self.layout = Layout(COLUMNS, lambda keys: _kind_of(tuple(keys), are_revocations), _NEEDS)
        self._holds_ratings = False
        self.kinds: set[Kind] = set()

    def look_ahead(self, rows: Iterable[Row]) -> None:
        """Note whether the file has ratings, so that an earlier row with no value is not read as a revocation."""
        self._holds_ratings = self._holds_ratings or any(
            column_key(name) in ("value", "score") for row in rows for name in row.fields
        )

    def read(self, row: Row) -> list[Record]:
        kind, cells = _kind_of(tuple(row.fields), self._are_revocations), Cells(row, self._chain_id)
        if cells.has("chainId") and (named := cells.whole("chainId")) != self._chain_id:
            raise bad_value("chainId", named, f"is not the --chain-id {self._chain_id}")
        if kind is Kind.REVOCATION and self._holds_ratings and cells.has("timestamp"):
            raise InvalidInput("The row has no value, among ratings. Give it one, or put revocations in another file.")
        records = _READERS[kind](cells)
        self.kinds.add(kind)
        return records


def _position(cells: Cells) -> dict[str, Any]:
    return {
        "agent_id": cells.whole("agentId", MAX_AGENT_ID),
        "timestamp": cells.seconds("timestamp") if cells.has("timestamp") else 0,
        "block_number": cells.whole_or_zero("blockNumber"),
        "log_index": cells.whole_or_zero("logIndex"),
    }


def _rating_key(cells: Cells) -> dict[str, Any]:
    return _position(cells) | {"client": cells.address("clientAddress"), "feedback_index": cells.whole("feedbackIndex")}


def _rating(cells: Cells) -> list[Record]:
    key = _rating_key(cells)
    cells.require("timestamp")
    value, decimals = cells.fixed_point()
    rating = Rating(
        **key,
        value=value,
        value_decimals=decimals,
        tag1=cells.tag("tag1") or "",
        tag2=cells.tag("tag2") or "",
        endpoint=cells.text("endpoint"),
        file_uri=cells.text("fileUri"),
        file_hash=cells.text("fileHash"),
    )
    if not cells.has("revoked"):
        return [rating]
    return [rating, Revocation(**key) if cells.boolean("revoked") else Reinstatement(**key)]


def _validation_key(cells: Cells) -> dict[str, Any]:
    return _position(cells) | {
        "contract": cells.address("contract"),
        "request_hash": cells.hash("requestHash"),
        "validator": cells.address("validatorAddress"),
    }


def _request(cells: Cells) -> list[Record]:
    return [ValidationRequest(**_validation_key(cells), uri=cells.text("requestUri"))]


def _response(cells: Cells) -> list[Record]:
    if not (cells.has("blockNumber") or cells.has("timestamp")):
        raise InvalidInput("A response needs a blockNumber or a timestamp, to tell which is the last.")
    response = ValidationResponse(
        **_validation_key(cells),
        score=cells.whole("response", 100),
        uri=cells.text("responseUri"),
        response_hash=cells.text("responseHash"),
        tag=cells.tag("tag"),
    )
    return [response]


def _agent(cells: Cells) -> list[Record]:
    uri = cells.text("tokenUri")
    owner = cells.address("owner")
    return [
        AgentEvent(**_position(cells), is_registration=True, owner=owner, token_uri=uri, profile=embedded_profile(uri))
    ]


_READERS: dict[Kind, Callable[[Cells], list[Record]]] = {
    Kind.RATING: _rating,
    Kind.REVOCATION: lambda cells: [Revocation(**_rating_key(cells))],
    Kind.REQUEST: _request,
    Kind.RESPONSE: _response,
    Kind.AGENT: _agent,
}

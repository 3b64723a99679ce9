"""Decodes the registries' event logs into records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from eth_abi.abi import decode
from eth_abi.exceptions import DecodingError
from web3 import Web3

from domain.feedback.repairs import storable
from domain.reputation.ingest.models import (
    MAX_BIGINT,
    MAX_DECIMALS,
    MAX_VALUE,
    AgentEvent,
    Rating,
    Record,
    Revocation,
    ValidationRequest,
    ValidationResponse,
)
from domain.reputation.ingest.profiles import embedded_profile
from domain.reputation.ingest.sync import Registry

Fields = dict[str, Any]

_NO_HASH = "0x" + "0" * 64


class MalformedLog(Exception):
    pass


def _bounded(fields: Fields, name: str, most: int) -> int:
    if abs(fields[name]) > most:
        raise ValueError(f"{name} is {fields[name]}, beyond {most}")
    return int(fields[name])


def _identity(fields: Fields, position: Fields, *, is_registration: bool = False) -> Record:
    uri = fields.get("uri")
    return AgentEvent(
        **position,
        is_registration=is_registration,
        owner=fields.get("owner"),
        token_uri=uri,
        profile=embedded_profile(uri),
    )


_registration = partial(_identity, is_registration=True)


def _rating(fields: Fields, position: Fields) -> Record:
    return Rating(
        **position,
        client=fields["client"],
        feedback_index=_bounded(fields, "index", MAX_BIGINT),
        value=_bounded(fields, "value", MAX_VALUE),
        value_decimals=_bounded(fields, "decimals", MAX_DECIMALS),
        tag1=fields["tag1"],
        tag2=fields["tag2"],
        endpoint=fields["endpoint"] or None,
        file_uri=fields["uri"] or None,
        file_hash=None if fields["hash"] == _NO_HASH else fields["hash"],
    )


def _revocation(fields: Fields, position: Fields) -> Record:
    return Revocation(**position, client=fields["client"], feedback_index=_bounded(fields, "index", MAX_BIGINT))


def _validation(fields: Fields) -> Fields:
    return {
        "contract": fields["contract"],
        "request_hash": fields["request"],
        "validator": fields["validator"],
        "uri": fields["uri"] or None,
    }


def _request(fields: Fields, position: Fields) -> Record:
    return ValidationRequest(**position, **_validation(fields))


def _response(fields: Fields, position: Fields) -> Record:
    return ValidationResponse(
        **position,
        **_validation(fields),
        score=_bounded(fields, "response", 100),
        response_hash=fields["hash"],
        tag=fields["tag"] or None,
    )


@dataclass(frozen=True)
class Event:
    registry: Registry
    name: str
    # The Solidity parameter list, with our own parameter names.
    parameters: str
    record: Callable[[Fields, Fields], Record]

    def _declared(self) -> list[list[str]]:
        return [parameter.split() for parameter in self.parameters.split(",")]

    @property
    def topic(self) -> str:
        return Web3.keccak(text=f"{self.name}({','.join(words[0] for words in self._declared())})").to_0x_hex()

    def fields(self, topics: list[bytes], data: bytes) -> Fields:
        indexed = [words for words in self._declared() if "indexed" in words]
        rest = [words for words in self._declared() if "indexed" not in words]
        if len(topics) != len(indexed):
            raise ValueError(f"it has {len(topics)} indexed values in place of {len(indexed)}")
        # An indexed string is only its hash. Other strings are taken as bytes, since nothing makes them valid UTF-8.
        values = decode([words[0].replace("string", "bytes32") for words in indexed], b"".join(topics))
        values += decode([words[0].replace("string", "bytes") for words in rest], data)
        return {words[-1]: _to_python(value, words[0]) for words, value in zip(indexed + rest, values, strict=True)}


def _to_python(value: Any, solidity_type: str) -> Any:
    if solidity_type == "string":
        return storable(value.decode(errors="replace"))
    if solidity_type == "address":
        return value.lower()
    return f"0x{value.hex()}" if isinstance(value, bytes) else value


_VALIDATION = "address indexed validator, uint256 indexed agent"
_EVENTS = (
    Event(Registry.IDENTITY, "Registered", "uint256 indexed agent, string uri, address indexed owner", _registration),
    Event(Registry.IDENTITY, "URIUpdated", "uint256 indexed agent, string uri, address indexed by", _identity),
    Event(
        Registry.IDENTITY, "Transfer", "address indexed from, address indexed owner, uint256 indexed agent", _identity
    ),
    Event(
        Registry.REPUTATION,
        "NewFeedback",
        "uint256 indexed agent, address indexed client, uint64 index, int128 value, uint8 decimals,"
        " string indexed tagHash, string tag1, string tag2, string endpoint, string uri, bytes32 hash",
        _rating,
    ),
    Event(
        Registry.REPUTATION,
        "FeedbackRevoked",
        "uint256 indexed agent, address indexed client, uint64 indexed index",
        _revocation,
    ),
    Event(Registry.VALIDATION, "ValidationRequest", f"{_VALIDATION}, string uri, bytes32 indexed request", _request),
    Event(
        Registry.VALIDATION,
        "ValidationResponse",
        f"{_VALIDATION}, bytes32 indexed request, uint8 response, string uri, bytes32 hash, string tag",
        _response,
    ),
)
EVENTS = {event.topic: event for event in _EVENTS}


def read_log(log: Any, registries: Mapping[str, set[Registry]]) -> Record | None:
    """Return None for a removed or unrelated log. The record's timestamp is 0 unless the log includes one."""
    try:
        contract, event = log["address"].lower(), EVENTS.get(log["topics"][0].lower())
        if event is None or event.registry not in registries.get(contract, ()) or log.get("removed"):
            return None
        fields = event.fields([_bytes(topic) for topic in log["topics"][1:]], _bytes(log["data"]))
        position = {
            "agent_id": fields["agent"],
            "block_number": _quantity(log["blockNumber"]),
            "log_index": _quantity(log["logIndex"]),
            "timestamp": _quantity(log.get("blockTimestamp") or 0),
        }
        return event.record(fields | {"contract": contract}, position)
    except (DecodingError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        transaction = log.get("transactionHash") if isinstance(log, dict) else None
        raise MalformedLog(f"Skipped a malformed log of transaction {transaction}: {str(error)[:200]}") from None


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("0x"))


def _quantity(value: int | str) -> int:
    return _bounded({"a position": value if isinstance(value, int) else int(value, 16)}, "a position", MAX_BIGINT)

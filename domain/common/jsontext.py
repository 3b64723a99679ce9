"""Encode and decode JSON without losing the precision of any number."""

import json
import math
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec
from pydantic import BaseModel

from domain.common.errors import InvalidInput, TooLarge

MAX_DIGITS = 1000


class OversizedNumber(str):
    """The text of a number with too many digits to store as one."""


class Encoded:
    """A value that is JSON text already, which `dumps` passes through."""

    __slots__ = ("text",)
    text: str


def printed_digits(number: Decimal) -> int:
    """Count the number's digits when it is written without an exponent, as Postgres writes it."""
    _, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    return max(len(digits) + exponent, 1) + max(-exponent, 0)


def parse_number(text: str) -> int | float | Decimal | OversizedNumber:
    """Parse a JSON number into the simplest type that holds its exact value."""
    if text.lstrip("-").isdigit():
        return int(text) if len(text.lstrip("-")) <= MAX_DIGITS else OversizedNumber(text)
    return _parse_fraction(text)


def _parse_fraction(text: str) -> float | Decimal | OversizedNumber:
    nearest = float(text)
    # A float holds any 15 digits, unless it is near the ends of its range.
    if len(text) <= 15 and (1e-300 < abs(nearest) < 1e300 or not text.strip("-+0.eE")):
        return nearest
    if repr(nearest) == text:
        return nearest
    try:
        exact = Decimal(text)
    except InvalidOperation:
        return OversizedNumber(text)
    if printed_digits(exact) > MAX_DIGITS:
        return OversizedNumber(text)
    return nearest if math.isfinite(nearest) and Decimal(repr(nearest)) == exact else exact


def _encode_other(value: object) -> object:
    if isinstance(value, Encoded):
        return msgspec.Raw(value.text)
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    if isinstance(value, str):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


_strict_decoder = msgspec.json.Decoder(float_hook=_parse_fraction)
LENIENT_DECODER = json.JSONDecoder(parse_float=_parse_fraction, parse_int=parse_number, strict=False)
_encoder = msgspec.json.Encoder(enc_hook=_encode_other, decimal_format="number")


def loads(text: bytes | str) -> Any:
    """Parse JSON, also with a byte order mark, NaN, lone surrogates or invalid bytes, which intake repairs."""
    try:
        return _strict_decoder.decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text), "surrogateescape")
        return LENIENT_DECODER.decode(text.removeprefix("\ufeff"))
    except RecursionError:
        raise TooLarge("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise InvalidInput(f"The text is not valid JSON: {error}.") from None


def dumps(value: object) -> bytes:
    return _encoder.encode(value)

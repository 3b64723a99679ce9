"""The limits that keep the decoding of a request within bounded memory."""

from domain.common.errors import TooLarge

# OTLP recommends this, both before and after decompression.
MAX_BODY_BYTES = 64 * 2**20
MAX_SPANS = 100_000
# A few bytes on the wire can decode to an object of a hundred. So a span or a resource is decoded alone, and one of
# over `LARGE_ITEM_BYTES` only once its fields have been counted. Long texts cost no more than their size.
LARGE_ITEM_BYTES = 2**20
MAX_FIELDS = 1_000_000


def body_too_large() -> TooLarge:
    return TooLarge(f"A request body may be {MAX_BODY_BYTES // 2**20} MiB at most, before and after decompression.")


def too_many_spans() -> TooLarge:
    return TooLarge(f"A request may hold {MAX_SPANS:,} spans at most.")


def too_many_fields() -> TooLarge:
    return TooLarge(f"A span or a resource may have {MAX_FIELDS:,} fields at most.")

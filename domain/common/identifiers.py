import os
import time
from uuid import UUID, uuid5

# Stored data depends on this value: it must never change.
_EXTERNAL_ID_NAMESPACE = UUID("6b0f5c0e-53b4-4f0b-9a4e-1d7c2f8a9b31")
_RANDOM_BITS, _VERSION_AND_VARIANT = 0x0FFF_3FFF_FFFF_FFFF_FFFF, 0x7000_8000_0000_0000_0000


def new_id() -> UUID:
    """Return a version 7 UUID. It starts with the time, so new rows are adjacent in an index."""
    milliseconds, entropy = time.time_ns() // 1_000_000, int.from_bytes(os.urandom(10))
    return UUID(int=milliseconds << 80 | entropy & _RANDOM_BITS | _VERSION_AND_VARIANT)


def as_uuid(given: str | UUID) -> UUID:
    """Parse a UUID, or derive one deterministically from any other id, so that imported ids still resolve."""
    if isinstance(given, UUID):
        return given
    try:
        return UUID(given.strip())
    except ValueError:
        return uuid5(_EXTERNAL_ID_NAMESPACE, given.strip().encode(errors="replace").decode())

import os
import time
from uuid import UUID, uuid5

# Stored data depends on this value: it must never change.
_FOREIGN_IDS = UUID("6b0f5c0e-53b4-4f0b-9a4e-1d7c2f8a9b31")
_RANDOM_BITS, _VERSION_AND_VARIANT = 0x0FFF_3FFF_FFFF_FFFF_FFFF, 0x7000_8000_0000_0000_0000


def new_id() -> UUID:
    """A version 7 UUID. It leads with the time, so new rows land together in an index."""
    milliseconds, noise = time.time_ns() // 1_000_000, int.from_bytes(os.urandom(10))
    return UUID(int=milliseconds << 80 | noise & _RANDOM_BITS | _VERSION_AND_VARIANT)


def as_uuid(given: str | UUID) -> UUID:
    """The UUID for any id. One of another shape always maps to the same UUID, so imports keep their old ids."""
    if isinstance(given, UUID):
        return given
    try:
        return UUID(given.strip())
    except ValueError:
        return uuid5(_FOREIGN_IDS, given.strip().encode(errors="replace").decode())

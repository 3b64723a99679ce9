"""Password hashing with Argon2id, at the library's recommended cost."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unicodedata import normalize

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

_HASHER = PasswordHasher()
# A hash takes 64 MiB and a core, so a flood of sign-ins waits here and leaves the server to other work.
_THREAD = ThreadPoolExecutor(1, "passwords")


async def hash_password(password: str) -> str:
    return await asyncio.wrap_future(_THREAD.submit(_HASHER.hash, _encoded(password)))


async def is_password(stored_hash: str | None, password: str) -> bool:
    if stored_hash is None:
        # This takes as long as a real check, so that the time does not tell which accounts exist.
        await hash_password(password)
        return False
    with suppress(VerificationError):
        return await asyncio.wrap_future(_THREAD.submit(_HASHER.verify, stored_hash, _encoded(password)))
    return False


def _encoded(password: str) -> bytes:
    """Keyboards differ in how they compose accented letters."""
    return normalize("NFKC", password).encode(errors="replace")

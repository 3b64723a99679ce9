import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def keep_recursion_limit() -> Iterator[None]:
    """Wrap an import of Ethereum's packages. They raise the limit until deeply nested JSON crashes the process."""
    limit = sys.getrecursionlimit()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)

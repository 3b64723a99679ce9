"""The garbage collector's settings."""

import atexit
import gc


def collect_less_often() -> None:
    """With the stock threshold, collections take a third of the time that importing the server does."""
    gc.set_threshold(20_000)
    # A process that is ending need not search for cycles.
    atexit.register(gc.freeze)


def keep_what_exists() -> None:
    """What has been imported lives for ever, so the collector need not look through it again and again."""
    gc.freeze()

import atexit
import gc


def raise_gc_threshold() -> None:
    """Raise the collection threshold. At the default, collections take a third of the server's import time."""
    gc.set_threshold(20_000)
    # Skip the search for cycles at exit.
    atexit.register(gc.freeze)


def freeze_existing_objects() -> None:
    """Exclude existing objects from future collections. They come from imports, and are never freed."""
    gc.freeze()

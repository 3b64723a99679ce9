"""Print untrusted text safely."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Collapse the text to one line, and replace control characters."""
    return "".join(character if character.isprintable() else "\ufffd" for character in " ".join(text.split()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns without wrapping, so that both people and `awk` can read them."""
    lines = [header, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())

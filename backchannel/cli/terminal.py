"""Printing other people's text."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """One line, with no character that a terminal would act on."""
    return "".join(character if character.isprintable() else "\ufffd" for character in " ".join(text.split()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned and never wrapped, so that it suits both the eye and `awk`."""
    lines = [header, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())

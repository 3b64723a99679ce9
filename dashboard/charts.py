"""The arithmetic of templates/parts/charts.html."""

import math


def axis_top(highest: float) -> float:
    """The least round number that is not below `highest`, and whose half is round and whole too."""
    if highest <= 2:
        return 2
    magnitude: int = 10 ** math.floor(math.log10(highest))
    steps = (1, 2, 4, 6, 8, 10) if magnitude == 1 else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
    return next(round(step * magnitude) for step in steps if round(step * magnitude) >= highest)


def percent(part: float, whole: float, least: float = 0) -> str:
    """An SVG length. `least` keeps a small value that is not zero visible."""
    return f"{max(100 * part / whole, least) if part and whole else 0:.2f}%"

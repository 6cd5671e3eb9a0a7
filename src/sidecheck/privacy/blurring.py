"""Round a number until it still shows a column's level, and is no longer anybody's value."""

from math import copysign, floor, log10

from sidecheck.measures import Summary

_STEPS = 20  # in the spread of the column, or in the distance from its middle
_CROWD = 20  # fewer values than this hide nobody


def _step(length: float) -> float:
    return float(10.0 ** floor(log10(length))) if length > 1e-300 else 0


def blur(value: float, column: Summary, is_sensitive: bool) -> float:
    """Towards the middle, so that nothing lands outside the column's true range by much."""
    low, middle, high = (column.quantile(level) for level in (0.05, 0.5, 0.95))
    fine = _step((high - low or abs(middle)) / _STEPS)
    if is_sensitive and column.size < _CROWD:
        fine *= 10
    if not value:
        return 0
    # Half a step off the round numbers, which are often values themselves.
    centre = (floor(middle / fine) + 0.5) * fine if fine and middle else 0
    distance = abs(value - centre)
    step = max(fine, _step(distance / _STEPS))
    if is_sensitive and not low <= value <= high:  # few rows stand behind an outer value
        step = max(fine, _step(distance))
    blurred = centre + copysign(floor(distance / step) * step, value - centre)
    return float(f"{blurred * (1 - 1e-4 * (blurred == value)):.14g}")

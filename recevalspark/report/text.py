"""Numbers as people read them, in the terminal and in the report."""

from collections import Counter
from collections.abc import Callable, Iterable

from recevalspark.records import Count

_UNREMARKABLE = frozenset(
    ["users", "requests", "rows_read", "train_rows_read", "rows_scored", "wins", "losses", "ties"]
)
_OVERLAPPING = ("rows_without_time", "train_rows_left_out")
"""Several days count the same rows here, so their largest count is shown and not their sum."""


def number(value: float | None, kind: str = "value") -> str:
    if value is None:
        return "-"
    if kind == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if 0 < abs(value) < 0.0001:
        return f"{value:.1e}"
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.4f}"


def notes(counts: Iterable[Count]) -> list[str]:
    """A line for each input or model of which something was left out or amiss."""
    totals: dict[str, Counter[str]] = {}
    for count in counts:
        if count.count and count.check not in _UNREMARKABLE:
            own = totals.setdefault(count.subject, Counter())
            combine = max if count.check in _OVERLAPPING else sum
            own[count.check] = combine([own[count.check], count.count])
    return [
        f"{subject}: " + ", ".join(f"{n:,} {check.replace('_', ' ')}" for check, n in own.items())
        for subject, own in totals.items()
    ]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:+.1%}"


def interval(low: float | None, high: float | None, shown: Callable[[float], str] = number) -> str:
    return "-" if low is None or high is None else f"{shown(low)} to {shown(high)}"

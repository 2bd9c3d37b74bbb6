"""Numbers as people read them, in the terminal and in the report."""

from collections.abc import Callable


def number(value: float | None, kind: str = "value") -> str:
    if value is None:
        return "-"
    if kind == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if 0 < abs(value) < 0.001:
        return f"{value:.2g}"
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.4f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:+.1%}"


def interval(low: float | None, high: float | None, shown: Callable[[float], str] = number) -> str:
    return "-" if low is None or high is None else f"{shown(low)} to {shown(high)}"

"""Fixed-horizon intervals and tests."""

import math
from collections.abc import Sequence

lazy from scipy import special

ALPHA = 0.05
POWER = 0.8

type Interval = tuple[float, float]


def t_interval(value: float, error: float, df: float, alpha: float = ALPHA) -> Interval:
    margin = float(special.stdtrit(df, 1 - alpha / 2)) * error
    return value - margin, value + margin


def t_test(value: float, error: float, df: float) -> float:
    """The two-sided p-value against a true value of 0."""
    if error == 0:
        return 1.0 if abs(value) < 1e-12 else 0.0
    return float(2 * special.stdtr(df, -abs(value) / error))


def welch_df(errors: Sequence[float], sizes: Sequence[int]) -> float:
    spread = sum(error**4 / (n - 1) for error, n in zip(errors, sizes, strict=True))
    return sum(error**2 for error in errors) ** 2 / spread if spread else sum(sizes) - 2


def wilson_interval(share: float, n: int, alpha: float = ALPHA) -> Interval:
    z = float(special.ndtri(1 - alpha / 2))
    centre = share + z * z / (2 * n)
    margin = z * math.sqrt(max(share * (1 - share), 0) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return max((centre - margin) / scale, 0.0), min((centre + margin) / scale, 1.0)


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value against a fair coin."""
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def chi_square(observed: Sequence[float], weights: Sequence[float], df: int) -> tuple[float, float]:
    """Pearson's statistic and p-value for counts that should be proportional to the weights."""
    scale = sum(observed) / sum(weights)
    if not scale or df < 1:
        return 0.0, 1.0
    pairs = zip(observed, weights, strict=True)
    statistic = sum((count - scale * weight) ** 2 / (scale * weight) for count, weight in pairs)
    return statistic, chi_square_p(statistic, df)


def chi_square_p(statistic: float, df: int) -> float:
    return float(special.chdtrc(df, statistic))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A test that could not be made is not one of the family."""
    tests = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for done, (p, index) in enumerate(tests):
        highest = max(highest, min(1.0, p * (len(tests) - done)))
        adjusted[index] = highest
    return adjusted


def detectable_effect(error: float, alpha: float = ALPHA) -> float:
    """The smallest true effect that a two-sided test finds with the usual power."""
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER)) * error

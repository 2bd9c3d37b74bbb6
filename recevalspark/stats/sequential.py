"""A normal-mixture confidence sequence: an interval that holds at every look at once."""

import math
from dataclasses import dataclass

from recevalspark.stats.inference import ALPHA, Interval


@dataclass(frozen=True)
class ConfidenceSequence:
    """Tightest near `planned` units, which must be fixed before the first look."""

    planned: int
    alpha: float = ALPHA

    def _information(self, n: int) -> float:
        """The mixing variance over the estimate's variance, after n units."""
        level = -2 * math.log(self.alpha)
        return n / self.planned * (level + math.log(level + 1))

    def interval(self, value: float, error: float, n: int) -> Interval:
        ratio = self._information(n)
        margin = error * math.sqrt((1 + 1 / ratio) * math.log((1 + ratio) / self.alpha**2))
        return value - margin, value + margin

    def p_value(self, value: float, error: float, n: int) -> float:
        """One over the mixture's likelihood ratio: below alpha when the interval excludes 0."""
        if error == 0:
            return 1.0 if value == 0 else 0.0
        ratio = self._information(n)
        evidence = (value / error) ** 2 * ratio / (2 * (1 + ratio))
        return min(1.0, math.sqrt(1 + ratio) * math.exp(-evidence))

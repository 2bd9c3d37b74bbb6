"""Sufficient statistics of a sample, and the delta method on top of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Statistic:
    """A smooth function of a sample's means: its value, and its gradient in those means."""

    value: float
    gradient: Vector

    def __sub__(self, other: Statistic) -> Statistic:
        return Statistic(self.value - other.value, self.gradient - other.gradient)

    def scaled(self, factor: float) -> Statistic:
        return Statistic(self.value * factor, self.gradient * factor)

    def sqrt(self) -> Statistic:
        root = math.sqrt(self.value)
        return Statistic(root, self.gradient / (2 * root) if root else self.gradient * 0)


@dataclass(frozen=True)
class Moments:
    """The size, means and sample covariances of some variables over independent units."""

    n: int
    means: Vector
    covariances: Vector

    def __add__(self, other: Moments) -> Moments:
        """The moments of both samples together."""
        n = self.n + other.n
        gap = other.means - self.means
        between = np.outer(gap, gap) * self.n * other.n / n
        scatter = self._scatter + other._scatter + between
        return Moments(n, self.means + gap * other.n / n, scatter / max(n - 1, 1))

    @property
    def _scatter(self) -> Vector:
        return self.covariances * (self.n - 1)

    def without_zeros(self, zeros: int) -> Moments:
        """Leave out this many units, which are 0 in every variable that will be read."""
        if not zeros:
            return self
        n = self.n - zeros
        means = self.means * self.n / n
        scatter = self._scatter - np.outer(means, means) * n * zeros / self.n
        return Moments(n, means, scatter / max(n - 1, 1))

    def mean(self, variable: int) -> Statistic:
        return Statistic(float(self.means[variable]), np.eye(len(self.means))[variable])

    def ratio(self, numerator: int, denominator: int) -> Statistic | None:
        top, bottom = self.mean(numerator), self.mean(denominator)
        if bottom.value == 0:
            return None
        value = top.value / bottom.value
        return Statistic(value, (top.gradient - value * bottom.gradient) / bottom.value)

    def covariance(self, first: Statistic, second: Statistic) -> float:
        return float(first.gradient @ self.covariances @ second.gradient) / self.n

    def error(self, statistic: Statistic) -> float:
        """The standard error. Rounding can push a variance of 0 just below it."""
        return math.sqrt(max(self.covariance(statistic, statistic), 0.0))

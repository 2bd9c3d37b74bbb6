"""Reduces a frame of independent units to the moments that intervals need."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from recevalspark.stats.moments import Moments


def moment_columns(variables: Sequence[str], weight: str | None = None) -> list[Column]:
    """Aggregates for `read_moments`. With `weight`, a row stands for that many equal units."""
    units, mean, covariance = f"count({variables[0]})", "avg({a})", "covar_samp({a}, {b})"
    if weight:
        units, mean = f"sum({weight})", f"sum({weight} * {{a}}) / sum({weight})"
        scatter = f"sum({weight} * {{a}} * {{b}}) - sum({weight} * {{b}}) * ({mean})"
        covariance = f"try_divide({scatter}, {units} - 1)"
    pairs = combinations_with_replacement(variables, 2)
    return [
        F.expr(f"{units} AS units"),
        F.expr(f"array({', '.join(mean.format(a=a) for a in variables)}) AS means"),
        F.expr(f"array({', '.join(covariance.format(a=a, b=b) for a, b in pairs)}) AS covariances"),
    ]


def read_moments(row: Row) -> Moments:
    size = len(row.means)
    upper = np.zeros((size, size))
    upper[np.triu_indices(size)] = [value or 0.0 for value in row.covariances]
    return Moments(row.units, np.array(row.means, dtype=float), upper + np.triu(upper, 1).T)

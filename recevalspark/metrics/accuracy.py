"""Ranking metrics: formulas over one user's hits p1 < p2 < ... <= k, of T relevant items."""

from collections.abc import Callable
from functools import cached_property
from itertools import accumulate
from math import log2

from pyspark.sql import Column
from pyspark.sql import functions as F

from recevalspark.frames import doubles
from recevalspark.metrics.names import Registry

ACCURACY = Registry()
ranking_metric = ACCURACY.define


class Hits:
    """One user's hits down to the cut-off `k`, which is None for the whole list.

    `position`, `nth` and `grade` describe one hit and go inside `sum`; the rest describe the user.
    """

    def __init__(self, k: int | None, graded: bool) -> None:
        self.k, self._graded = k, graded
        self.position, self.nth, self.grade = F.col("position"), F.col("nth"), F.col("grade")
        self.relevant = F.col("n_relevant")
        self._within = self.position.isNotNull() if k is None else self.position <= k

    def sum(self, value: Column) -> Column:
        return F.sum(F.when(self._within, value).otherwise(0.0))

    @cached_property
    def count(self) -> Column:
        return self.sum(F.lit(1.0))

    @cached_property
    def possible(self) -> Column:
        """min(k, T): the hits of a perfect list."""
        return self.relevant if self.k is None else F.least(self.relevant, F.lit(self.k))

    def ideal_sum(self, term: Callable[[Column, Column], Column]) -> Column:
        """The sum of term(position, grade) over a perfect list."""

        def add(total: Column, position: Column) -> Column:
            return total + term(
                position, F.element_at("grades", position) if self._graded else F.lit(1.0)
            )

        return F.aggregate(F.sequence(F.lit(1), self.possible), F.lit(0.0), add)


@ranking_metric("hr", "k")
def hit_rate(hits: Hits) -> Column:
    """1 if there is a hit."""
    return F.signum(hits.count)


@ranking_metric("precision", "k")
def precision(hits: Hits) -> Column:
    """hits / k, also when the list is shorter than k."""
    return hits.count / F.lit(hits.k)


@ranking_metric("recall", "k")
def recall(hits: Hits) -> Column:
    """hits / T."""
    return hits.count / hits.relevant


@ranking_metric("f1", "k")
def f1(hits: Hits) -> Column:
    """The harmonic mean of precision and recall."""
    return 2 * hits.count / (hits.relevant + F.lit(hits.k))


@ranking_metric("map")
def average_precision(hits: Hits) -> Column:
    """The sum of i / pi, over min(k, T)."""
    return hits.sum(hits.nth / hits.position) / hits.possible


@ranking_metric("map_trec")
def trec_average_precision(hits: Hits) -> Column:
    """The sum of i / pi, over T."""
    return hits.sum(hits.nth / hits.position) / hits.relevant


@ranking_metric("mrr")
def reciprocal_rank(hits: Hits) -> Column:
    """1 / p1, or 0 with no hit."""
    return hits.sum(F.when(hits.nth == 1, 1 / hits.position).otherwise(0.0))


def _ndcg(hits: Hits, gain: Callable[[Column], Column]) -> Column:
    def term(position: Column, grade: Column) -> Column:
        return gain(grade) / F.log2(position + 1)

    return hits.sum(term(hits.position, hits.grade)) / hits.ideal_sum(term)


@ranking_metric("ndcg")
def ndcg(hits: Hits) -> Column:
    """The sum of 1 / log2(pi + 1), over the same for min(k, T) hits at the top."""
    if hits.k is None:
        return _ndcg(hits, lambda _: F.lit(1.0))
    ideals = doubles(accumulate(1 / log2(position + 1) for position in range(1, hits.k + 1)))
    return hits.sum(1 / F.log2(hits.position + 1)) / ideals[hits.possible - 1]


@ranking_metric("ndcg_graded", "grades")
def graded_ndcg(hits: Hits) -> Column:
    """NDCG whose gain is the relevance."""
    return _ndcg(hits, lambda grade: grade)


@ranking_metric("ndcg_exp", "grades")
def exponential_ndcg(hits: Hits) -> Column:
    """NDCG whose gain is 2^relevance - 1. Gains are scaled by the best, so none overflows."""
    best = F.element_at("grades", 1)
    return _ndcg(hits, lambda grade: F.pow(2.0, grade - best) - F.pow(2.0, -best))

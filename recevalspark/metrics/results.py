"""What the results of both kinds of evaluation share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean, stdev
from typing import Self

from pyspark.sql import DataFrame, SparkSession

from recevalspark.frames import to_frame
from recevalspark.records import (
    COMPARISON_COLUMNS,
    DIFFERENCE_COLUMNS,
    SUMMARY_COLUMNS,
    Count,
    Point,
    Score,
)


class Result(ABC):
    """Frames for the shell, over lists of records. Close it to free what it caches."""

    spark: SparkSession
    fold_scores: list[Score]
    _held: ExitStack

    @property
    @abstractmethod
    def scores(self) -> list[Score]:
        """Pooled over folds."""

    @property
    @abstractmethod
    def counts(self) -> list[Count]: ...

    @property
    @abstractmethod
    def points(self) -> list[Point]: ...

    @property
    def summary(self) -> DataFrame:
        return to_frame(self.spark, Score, self.scores, SUMMARY_COLUMNS)

    @property
    def by_fold(self) -> DataFrame:
        return to_frame(self.spark, Score, self.fold_scores, ("fold", *SUMMARY_COLUMNS))

    @property
    def comparisons(self) -> DataFrame:
        compared = [score for score in self.scores if score.baseline]
        return to_frame(self.spark, Score, compared, COMPARISON_COLUMNS)

    @property
    def quality(self) -> DataFrame:
        return to_frame(self.spark, Count, self.counts)

    @property
    def curves(self) -> DataFrame:
        return to_frame(self.spark, Point, self.points)

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def with_spread(pooled: Sequence[Score], by_fold: Iterable[Score]) -> list[Score]:
    """Add the plain mean and the standard deviation of the folds' own values.

    A model with other folds than the baseline's loses its comparison, which would compare days.
    """
    values, active = defaultdict(list), defaultdict(set)
    for score in by_fold:
        if score.value is not None:
            values[score.model, score.segment, score.metric].append(score.value)
        if score.n:
            active[score.model].add(score.fold)
    result = []
    for score in pooled:
        folds = values[score.model, score.segment, score.metric]
        mean = fmean(folds) if folds else None
        spread = stdev(folds) if len(folds) > 1 else None
        own = replace(score, fold=None, folds=len(folds), fold_mean=mean, fold_std=spread)
        if own.baseline and active[own.model] != active[own.baseline]:
            for name in DIFFERENCE_COLUMNS[1:]:
                setattr(own, name, None)
        result.append(own)
    return result


def mean_over_folds(by_fold: Iterable[Score]) -> list[Score]:
    """For metrics of a whole fold, such as coverage or AUC, which have no rows to pool."""
    groups = defaultdict(list)
    for score in by_fold:
        if score.value is not None:
            groups[score.model, score.segment, score.metric].append((score.value, score.n))
    return [
        Score(None, *key, value=fmean(value for value, _ in group), n=sum(n for _, n in group))
        for key, group in groups.items()
    ]

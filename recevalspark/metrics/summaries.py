"""Users or their hit patterns in, scores and counts out. Only aggregates reach the driver."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from recevalspark.frames import collect_by_fold, fold_as_text, has, present
from recevalspark.metrics.accuracy import ACCURACY
from recevalspark.metrics.catalogue import EXPOSURE, PER_LIST
from recevalspark.metrics.estimates import Estimator, Term, finish
from recevalspark.metrics.names import Metric
from recevalspark.metrics.results import mean_over_folds, with_spread
from recevalspark.metrics.segments import in_segments
from recevalspark.records import EVERYBODY, Count, Point, Score

_SUMMED = ("users_without_list", "users_with_fallback", "short_lists", "repeats")
LIST_CHECKS = ("users", *_SUMMED, "no_hits")


@dataclass(frozen=True)
class Tally:
    """Counts of users, for each fold, model and segment."""

    rows: list[Row]

    @classmethod
    def of(cls, patterns: DataFrame, segments: Sequence[str]) -> Tally:
        groups = in_segments(patterns, segments).groupBy(fold_as_text(patterns), "model", "segment")
        counts = [
            "count(*) AS patterns",
            "sum(weight) AS users",
            "sum(weight * n_relevant) AS relevant",
            "max(fault) AS fault",
            "int(every(size(positions) = 0 OR users_with_fallback = weight)) AS no_hits",
            *(f"sum({name}) AS {name}" for name in ("users_unsettled", *_SUMMED)),
        ]
        return cls(groups.agg(*map(F.expr, counts)).collect())

    @property
    def overall(self) -> list[Row]:
        return [row for row in self.rows if row.segment == EVERYBODY]

    def counts(self) -> list[Count]:
        return [
            Count(row.fold, row.model, check, row[check])
            for row in self.overall
            for check in LIST_CHECKS
        ]

    def annotate(self, scores: Sequence[Score]) -> None:
        """Give the scores of each fold their users without a list, and n where they lack one."""
        rows = {(row.fold, row.model, row.segment): row for row in self.rows}
        for score in scores:
            if row := rows.get((score.fold, score.model, score.segment)):
                score.n_unserved = row.users_without_list
                if score.value is not None:
                    score.n = score.n or row.users


@dataclass(frozen=True)
class Summariser:
    metrics: Sequence[Metric]
    models: Sequence[str]
    segments: Sequence[str]
    baseline: str | None
    users_repeat: bool
    """Whether a user can have several rows in one fold: one for each request or `by` value."""

    @property
    def needs_users(self) -> bool:
        """Whether a fold's scores depend on which rows belong to the same user."""
        return self.users_repeat or self._estimator().compares

    def _estimator(self, is_one_fold: bool = False) -> Estimator:
        terms = [
            Term(m.label, m.column, is_share=is_one_fold and m.family.name == "hr")
            if m.family.name in ACCURACY
            else Term(m.label, f"coalesce({m.column}, 0)", f"int({m.column} IS NOT NULL)")
            for m in self.metrics
            if m.family.name not in EXPOSURE
        ]
        few_values = is_one_fold and not any(m.family.name in PER_LIST for m in self.metrics)
        return Estimator(terms, self.models, self.segments, self.baseline, few_values)

    @property
    def _labels(self) -> list[str]:
        return [metric.label for metric in self.metrics]

    def by_fold(
        self, rows: DataFrame, exposure: Sequence[Score], folds: Sequence[str | None]
    ) -> list[Score]:
        """`rows` are users, or hit patterns."""
        weight = "weight" if has(rows, "weight") else None
        cluster = "user_id" if self.needs_users and not weight else None
        scores = self._estimator(is_one_fold=True).scores(rows, cluster, weight)
        return finish([*scores, *exposure], self._estimator(), self._labels, folds)

    def pooled(self, per_user: Callable[[], DataFrame], by_fold: Sequence[Score]) -> list[Score]:
        """The mean over (user, fold) rows, with errors clustered by user."""
        if len({score.fold for score in by_fold}) == 1:
            return with_spread(by_fold, by_fold)
        exposure = {m.label for m in self.metrics if m.family.name in EXPOSURE}
        models = list(dict.fromkeys(score.model for score in by_fold))
        estimator = replace(self._estimator(), models=models)
        scores = estimator.scores(per_user().drop("fold"), cluster="user_id")
        scores += mean_over_folds(score for score in by_fold if score.metric in exposure)
        return with_spread(finish(scores, estimator, self._labels, [None]), by_fold)


def precision_recall_by_k(patterns: DataFrame, tally: Tally, depth: int | None) -> list[Point]:
    """Mean recall (x) and precision (y) at each k, from the hits at each position."""
    hits = (
        patterns.withColumn("position", F.explode("positions"))
        .where(F.col("position") <= (depth or 100))
        .groupBy(*present(patterns, ["fold"]), "model", "position")
        .agg(F.sum("weight").alias("hits"), F.expr("sum(weight / n_relevant) AS recall"))
    )
    found: dict[tuple[str | None, str], dict[int, Row]] = defaultdict(dict)
    for row in collect_by_fold(hits):
        found[row.fold, row.model][row.position] = row
    points = []
    for group in tally.overall:
        at = found[group.fold, group.model]
        cutoffs = range(1, (depth or max(at, default=1)) + 1)
        hit_totals = accumulate(at[k].hits if k in at else 0 for k in cutoffs)
        recalls = accumulate(at[k].recall if k in at else 0.0 for k in cutoffs)
        points += [
            Point(group.fold, group.model, "top_k", k, k, recall / group.users, n / k / group.users)
            for k, n, recall in zip(cutoffs, hit_totals, recalls, strict=True)
        ]
    return points

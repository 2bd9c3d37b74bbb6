"""Values, intervals and comparisons of metrics that are a ratio of two sums.

A mean over users is the sum of their values over their number. Where a user has several rows,
the rows are summed first, which clusters the error by user and pairs the models.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from recevalspark.errors import InputError, suggestion
from recevalspark.frames import collect_by_fold, has
from recevalspark.metrics.moments import moment_columns, read_moments
from recevalspark.metrics.segments import group_keys, in_segments
from recevalspark.records import EVERYBODY, Score
from recevalspark.stats.inference import holm, t_interval, t_test, wilson_interval
from recevalspark.stats.moments import Moments, Statistic

BASELINE_VALUES = "_baseline_values"
"""In rows that come paired: a struct with the baseline's value of each numerator."""


@dataclass(frozen=True)
class Term:
    """A metric's numerator and denominator for one row, in SQL."""

    label: str
    numerator: str
    denominator: str = "1"
    is_share: bool = False
    is_root: bool = False
    counts_units: bool = False
    """Whether n is the number of units, and not the sum of the denominators."""


@dataclass(frozen=True)
class Estimator:
    terms: Sequence[Term]
    models: Sequence[str]
    segments: Sequence[str] = ()
    baseline: str | None = None
    few_values: bool = False
    """Whether many units have equal values, and are best merged before their moments are taken."""

    @property
    def compares(self) -> bool:
        return self.baseline is not None and len(self.models) > 1

    def scores(
        self, rows: DataFrame, cluster: str | None, weight: str | None = None
    ) -> list[Score]:
        """`cluster` names the independent unit; without it, a row is one, or `weight` many."""
        if not self.terms:
            return []
        rows = rows if has(rows, "segment") else in_segments(rows, self.segments)
        groups, fixed = group_keys(rows, self.models, self.segments)
        parts = [[f"double({t.numerator})", f"double({t.denominator})"] for t in self.terms]
        if has(rows, BASELINE_VALUES):
            theirs = (f"double({BASELINE_VALUES}.{term.numerator})" for term in self.terms)
            parts = [[y, n, base_y, n] for (y, n), base_y in zip(parts, theirs, strict=True)]
        elif self.compares:
            rows = self._beside_baseline(rows)
            parts = [[f"if({s}, {sql}, 0)" for s in ("_own", "_base") for sql in p] for p in parts]
        if cluster:
            sums = {sql: f"_{i}" for i, sql in enumerate(dict.fromkeys(chain(*parts)))}
            totals = [F.expr(f"sum({sql}) AS {name}") for sql, name in sums.items()]
            rows = rows.groupBy(cluster, *groups).agg(*totals)
            parts = [[sums[sql] for sql in part] for part in parts]
            if self.few_values:
                rows, weight = rows.groupBy(*groups, *sums.values()).count(), "count"

        variables = ["y", "n", "base_y", "base_n"][: len(parts[0])]
        structs = ", ".join(
            f"struct({i} AS term, {', '.join(map(' AS '.join, zip(part, variables, strict=True)))})"
            for i, part in enumerate(parts)
        )
        absent = F.expr(f"sum(if(y = 0 AND n = 0, {weight or 1}, 0)) AS absent")
        found = (
            rows.selectExpr(*groups, *filter(None, [weight]), f"inline(array({structs}))")
            .where(" OR ".join(f"{name} != 0" for name in variables))
            .groupBy("term", *groups)
            .agg(*moment_columns(variables, weight), absent)
            .select("*", *fixed)
        )
        return [self._score(row) for row in collect_by_fold(found) if row.absent < row.units]

    def _beside_baseline(self, rows: DataFrame) -> DataFrame:
        """Copy the baseline's rows to every model."""
        model = F.col("model")
        is_baseline = model == F.lit(self.baseline)
        owners = F.when(is_baseline, F.array(*map(F.lit, self.models)))
        rows = rows.withColumn("_owner", F.explode(owners.otherwise(F.array(model))))
        return rows.withColumns(
            {
                "_own": model == F.col("_owner"),
                "_base": is_baseline,
                "model": F.col("_owner"),
            }
        )

    def _score(self, row: Row) -> Score:
        term, both = self.terms[row.term], read_moments(row)
        own = both.without_zeros(row.absent)
        n = own.n if term.counts_units else round(own.means[1] * own.n)
        score = Score(row.fold, row.model, row.segment, term.label, n=n)
        if (value := _value(own, term, 0)) is None:
            return score
        score.value = value.value
        if own.n > 1:
            score.ci_low, score.ci_high = (
                wilson_interval(value.value, n)
                if term.is_share and n == own.n
                else t_interval(value.value, own.error(value), own.n - 1)
            )
        if len(both.means) > 2 and row.model != self.baseline:
            mine, theirs = _value(both, term, 0), _value(both, term, 2)
            if mine and theirs:
                self.compare(score, theirs.value)
                _test(score, mine - theirs, both)
        return score

    def compare(self, score: Score, baseline_value: float | None) -> None:
        score.baseline, score.baseline_value = self.baseline, baseline_value
        if score.value is None or baseline_value is None:
            return
        score.diff = score.value - baseline_value
        score.lift = score.diff / abs(baseline_value) if baseline_value else None


def _value(moments: Moments, term: Term, first: int) -> Statistic | None:
    ratio = moments.ratio(first, first + 1)
    return ratio.sqrt() if ratio and term.is_root else ratio


def _test(score: Score, difference: Statistic, moments: Moments) -> None:
    if moments.n > 1:
        error, df = moments.error(difference), moments.n - 1
        score.diff_low, score.diff_high = t_interval(difference.value, error, df)
        score.p_value = t_test(difference.value, error, df)


def check_baseline(baseline: str | None, models: Collection[str]) -> None:
    if baseline is not None and baseline not in models:
        hint = suggestion(baseline, models)
        raise InputError(f"The baseline {baseline!r} is not a model. {hint}")


def undefined(models: Sequence[str], labels: Sequence[str], folds: Sequence[str]) -> list[Score]:
    """The scores of folds in which nobody was active."""
    return finish([], Estimator([], models), labels, folds)


def finish(
    scores: Iterable[Score],
    estimator: Estimator,
    labels: Sequence[str],
    folds: Sequence[str | None],
) -> list[Score]:
    """Fill in what is undefined, compare what has no test, apply Holm's correction, and sort."""
    known = {(s.fold, s.segment, s.model, s.metric): s for s in scores}
    places = {(fold, segment) for fold, segment, *_ in known} | {
        (fold, EVERYBODY) for fold in folds
    }
    result = []
    for fold, segment in sorted(places, key=lambda p: (p[0] or "", p[1] != EVERYBODY, p[1])):
        families = defaultdict(list)
        for model in estimator.models:
            for label in labels:
                score = known.get((fold, segment, model, label), Score(fold, model, segment, label))
                base = known.get((fold, segment, estimator.baseline or "", label))
                if base and base is not score and score.diff is None:
                    estimator.compare(score, base.value)
                families[label].append(score)
                result.append(score)
        for family in families.values():
            for score, p in zip(family, holm([s.p_value for s in family]), strict=True):
                score.p_adjusted = p
    return result

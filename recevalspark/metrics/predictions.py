"""`evaluate_predictions`: rows of label and score in, their metrics and curves out."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from recevalspark import limits
from recevalspark.frames import cached, has, is_dear, present, quoted, refusals, require
from recevalspark.metrics import segments as segmenting
from recevalspark.metrics.accuracy import ACCURACY
from recevalspark.metrics.areas import AREAS, GROUPED, Sweep, sweeps
from recevalspark.metrics.curves import calibration_curves, threshold_curves
from recevalspark.metrics.estimates import Estimator, Term, check_baseline, finish
from recevalspark.metrics.labelled import MISSING_IDS, census, refuse_unusable, standard_rows
from recevalspark.metrics.names import Metric, parse
from recevalspark.metrics.pointwise import POINTWISE, Prediction
from recevalspark.metrics.ranking import Ranking, evaluate_ranking
from recevalspark.metrics.results import Result, with_spread
from recevalspark.records import EVERYBODY, Count, Point, Score

OVER_ROWS = ChainMap(POINTWISE, AREAS, GROUPED)


def parse_prediction_metrics(labels: str | Iterable[str]) -> list[Metric]:
    return parse(labels, ACCURACY, OVER_ROWS)


def evaluate_predictions(
    frame: DataFrame,
    metrics: str | Iterable[str],
    *,
    scores: Sequence[str] | Mapping[str, str] = (),
    threshold: float = 0.5,
    baseline: str | None = None,
    segments: Sequence[str] = (),
    unit: str = "user_id",
    min_relevance: float | None = None,
    curve_points: int = 200,
) -> Predictions:
    """Score rows with `label` and `score`, and maybe `weight`, `user_id` and `fold`.

    `scores` names a score column for each of several models. Ranking metrics order the rows of
    each `unit` by score, with the label as relevance.
    """
    wanted = parse_prediction_metrics(metrics)
    limits.check("curve_points", curve_points, limits.CURVE_POINTS, "Areas are exact with fewer.")
    segmenting.check_names(segments)
    names = [scores] if isinstance(scores, str) else scores
    columns = dict(names) if isinstance(names, Mapping) else {name: name for name in names}
    is_long = not columns and has(frame, "model")
    columns = columns or {"model": "score"}
    for metric in wanted:
        if metric.needs("users") or is_ranking(metric):
            require(frame, ["user_id", unit], f"{metric.label} groups rows, but the table")
    with refusals(), ExitStack() as held:
        rows = standard_rows(frame, columns, segments, is_long)
        if is_dear(rows):
            rows = cached(rows)
            held.callback(rows.unpersist)
        segmenting.check_sizes(rows, segments)
        options = _Options(wanted, threshold, baseline, segments, unit, min_relevance, curve_points)
        return Predictions(rows, [] if is_long else list(columns), options, held)


@dataclass(frozen=True)
class _Options:
    metrics: Sequence[Metric]
    threshold: float
    baseline: str | None
    segments: Sequence[str]
    unit: str
    min_relevance: float | None
    curve_points: int


def is_ranking(metric: Metric) -> bool:
    return metric.family is ACCURACY.get(metric.family.name)


class Predictions(Result):
    def __init__(
        self, rows: DataFrame, models: list[str], options: _Options, held: ExitStack
    ) -> None:
        """The result takes over what `held` has to free, once nothing more can fail."""
        self.spark, self._rows, self._options = rows.sparkSession, rows, options
        self._census = census(rows, models, options.segments)
        self._overall = [row for row in self._census if row.segment == EVERYBODY]
        refuse_unusable(self._overall, options.metrics)
        self.models = models or sorted({row.model for row in self._overall}) or ["model"]
        limits.check("Models", len(self.models), limits.MODELS, "Check the model column.")
        if self._overall:
            check_baseline(options.baseline, self.models)
        self._estimator = Estimator([], self.models, options.segments, options.baseline)
        ranking = self._rank(held)
        self._ranking = ranking and held.enter_context(ranking)
        found = [*self._ratios(), *self._areas(), *self._user_areas()]
        labels = [metric.label for metric in options.metrics]
        folds = list({row.fold for row in self._overall}) or [None]
        self.fold_scores = finish(found + self._ranked_scores(), self._estimator, labels, folds)
        self._count_rows()
        self._held = held.pop_all()

    @cached_property
    def scores(self) -> list[Score]:
        """Several folds are pooled by scoring all their rows together."""
        if len({row.fold for row in self._overall}) < 2:
            return with_spread(self.fold_scores, self.fold_scores)
        plain = [metric for metric in self._options.metrics if not is_ranking(metric)]
        rows, options = self._rows.drop("fold"), replace(self._options, metrics=plain)
        pooled = Predictions(rows, self.models, options, ExitStack()).fold_scores
        ranked = self._ranking.scores if self._ranking else []
        labels = [metric.label for metric in self._options.metrics]
        return with_spread(
            finish(pooled + ranked, self._estimator, labels, [None]), self.fold_scores
        )

    @property
    def counts(self) -> list[Count]:
        checks = {"rows_scored": "rows"} | {check: check for check in MISSING_IDS}
        return [
            Count(row.fold, row.model, check, row[name])
            for row in self._overall
            for check, name in checks.items()
        ]

    @cached_property
    def points(self) -> list[Point]:
        """Curves need classes, and the calibration curve needs probabilities too."""
        points = list(self._ranking.points) if self._ranking else []
        if any(row.not_classes for row in self._overall):
            return points
        for (fold, model, segment), sweep in sorted(self._sweeps.items(), key=lambda x: str(x[0])):
            if segment == EVERYBODY:
                points += threshold_curves(fold, model, sweep)
        logits = [row.model for row in self._overall if row.not_probabilities]
        return points + calibration_curves(self._rows.where(~F.col("model").isin(logits)))

    def _of(self, family: Mapping[str, object]) -> list[Metric]:
        return [m for m in self._options.metrics if m.family is family.get(m.family.name)]

    def _ratios(self) -> list[Score]:
        """Errors are clustered by user where rows have one."""
        score, weight = F.col("score"), F.col("weight")
        row = Prediction(F.col("label"), score, (score >= self._options.threshold).cast("int"))
        terms = []
        columns: dict[str, Column] = {}
        for metric in self._of(POINTWISE):
            names = f"_{metric.column}_y", f"_{metric.column}_n"
            columns |= {
                n: weight * x for n, x in zip(names, metric.family.formula(row), strict=True)
            }
            terms.append(Term(metric.label, *names, is_root=metric.needs("root")))
        if not terms:
            return []
        own_row = F.col("_row") if has(self._rows, "_row") else F.monotonically_increasing_id()
        cluster = None
        if has(self._rows, "user_id"):
            cluster = F.coalesce(
                F.when(F.col("user_id").isNotNull(), F.xxhash64("user_id")), own_row
            )
        elif self._estimator.compares:
            cluster = own_row
        rows = self._rows.withColumns(columns if cluster is None else columns | {"_unit": cluster})
        estimator = replace(self._estimator, terms=terms)
        return estimator.scores(rows, cluster=None if cluster is None else "_unit")

    def _grouped(self, *extra: str) -> DataFrame:
        rows = segmenting.in_segments(self._rows, self._options.segments)
        return rows.select(*present(rows, segmenting.GROUPS), *extra, "score", "label", "weight")

    @cached_property
    def _sweeps(self) -> dict[tuple[str | None, str, str], Sweep]:
        """Only the columns that tell groups apart travel with the rows."""
        keys = [key for key in segmenting.GROUPS if len({row[key] for row in self._census}) > 1]
        groups = {tuple(row[name] for name in keys): row for row in self._census}
        points = self._options.curve_points
        found = sweeps(self._grouped(), keys, self._census, points) if groups else {}
        return {(groups[k].fold, groups[k].model, groups[k].segment): x for k, x in found.items()}

    def _areas(self) -> list[Score]:
        return [
            Score(*group, metric.label, metric.family.formula(sweep))
            for metric in self._of(AREAS)
            for group, sweep in self._sweeps.items()
        ]

    def _user_areas(self) -> list[Score]:
        scores = []
        for metric in self._of(GROUPED):
            rows = self._grouped("user_id")
            groups, _ = segmenting.group_keys(rows, self.models, self._options.segments)
            users = metric.family.formula(rows, groups)
            term = Term(metric.label, "auc * weight", "weight", counts_units=True)
            scores += replace(self._estimator, terms=[term]).scores(users, "user_id")
        return scores

    def _count_rows(self) -> None:
        rows: dict[tuple[str, ...], Row] = {(r.fold, r.model, r.segment): r for r in self._census}
        over_rows = {metric.label for metric in [*self._of(POINTWISE), *self._of(AREAS)]}
        for score in self.fold_scores:
            group = (score.fold, score.model, score.segment)
            if score.metric in over_rows and group in rows:
                score.n = rows[group].rows  # type: ignore[index]

    def _rank(self, held: ExitStack) -> Ranking | None:
        options, labels = self._options, [metric.label for metric in self._of(ACCURACY)]
        if not labels:
            return None
        rows = self._rows.drop("_row")
        if not has(rows, "item_id"):
            # Each row is its own item. Hashed ids keep a tie from favouring either label.
            unit = Window.partitionBy(present(rows, [options.unit, "fold", "model"]))
            shuffled = F.xxhash64(options.unit, "score", "label", *quoted(options.segments))
            place = F.row_number().over(unit.orderBy(shuffled))
            # Each model's lists and truth would sort the rows again.
            rows = cached(rows.withColumn("item_id", F.xxhash64(options.unit, "model", place)))
            held.callback(rows.unpersist)
        if not any(row.fold for row in self._overall):
            rows = rows.drop("fold")
        return evaluate_ranking(
            {model: rows.where(F.col("model") == model) for model in self.models},
            rows.withColumnRenamed("label", "relevance"),
            labels,
            min_relevance=options.min_relevance,
            baseline=options.baseline if self._overall else None,
            segments=options.segments,
            unit=options.unit,
            own_truth=True,
        )

    def _ranked_scores(self) -> list[Score]:
        return self._ranking.fold_scores if self._ranking else []

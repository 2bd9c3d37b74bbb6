"""Scores the configured models on a set of folds. `offline` and `replay` both come here."""

from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.errors import InputError, NotReady
from recevalspark.frames import has, present, union
from recevalspark.metrics.estimates import undefined
from recevalspark.metrics.ranking import Ranking, evaluate_ranking
from recevalspark.metrics.segments import as_text
from recevalspark.models.snapshots import SERVED_ON
from recevalspark.models.task import Task
from recevalspark.pipelines.context import Run, counts_of
from recevalspark.pipelines.lists import ModelLists, model_lists
from recevalspark.pipelines.logs import HISTORY, evaluated_columns, users_table
from recevalspark.records import Count, Point, Score
from recevalspark.sources.days import DAY, Span, days_since
from recevalspark.sources.events import EventLog
from recevalspark.sources.ids import aligner
from recevalspark.splits.folds import Folds

_WHOLE_LIST = 100
"""How many items a built-in model lists for a metric that has no cut-off."""


@dataclass(frozen=True)
class Scored:
    """A ranking's records under the names of their folds. A quiet fold has n = 0."""

    ranking: Ranking
    scores: list[Score]
    points: list[Point]
    counts: list[Count]
    per_user: DataFrame


def score_folds(run: Run, log: EventLog, folds: Folds, exclude_seen: bool) -> Scored:
    settings = run.config.ranking
    if settings.exclude_seen is not None:
        exclude_seen = settings.exclude_seen
    folds = replace(folds, rows=as_text(folds.rows, settings.by, log.source.name))
    if folds.tested_days:
        folds = replace(folds, may_be_tested=log.may_be_within(folds.tested_span))
    if len(folds) > 1 and _readers_of_item_counts(run) > 1:
        folds = replace(folds, counted=run.publisher.keep(folds.training.item_counts(settings.by)))
    k = max(metric.k or _WHOLE_LIST for metric in settings.parsed)
    models = model_lists(run, Task(folds, k, settings.by, exclude_seen, run.publisher.keep))

    truth = folds.test
    if settings.unit == "request_id":
        truth = _clicks_by_request(run, log, folds, models)
    ranking = evaluate_ranking(
        models.lists,
        _with_segments(run, truth, folds, models),
        settings.metrics,
        min_relevance=settings.min_relevance,
        train=folds.training,
        exclude_seen=exclude_seen,
        baseline=_baseline(run, folds, models),
        segments=settings.segments,
        by=settings.by,
        unit=settings.unit,
        categories=_categories(run, models),
        fallbacks=models.fallbacks,
        lengths=models.lengths,
    )
    try:
        _require_lists(ranking, folds, models)
        if not (ranking.tally.rows or folds.tested_days) and settings.min_relevance is not None:
            _require_within_reach(settings.min_relevance, folds)
        return _named(ranking, folds, models)
    except BaseException:
        ranking.close()
        raise


def _readers_of_item_counts(run: Run) -> int:
    models = run.config.models.values()
    counting = sum(spec.kind in ("popular", "random") or bool(spec.fallback) for spec in models)
    return counting + any(metric.needs("train") for metric in run.config.ranking.parsed)


def _baseline(run: Run, folds: Folds, models: ModelLists) -> str | None:
    """A snapshot table with a model column and no row for these days cannot name its models."""
    baseline = run.config.ranking.baseline
    if baseline and baseline not in models.lists:
        for name, lists in models.logged.items():
            if has(lists, "model") and lists.isEmpty():
                if folds.test.isEmpty():
                    return None
                raise NotReady(f"Model {name!r} has no list for these days. Wait for its snapshot.")
    return baseline


def _clicks_by_request(run: Run, log: EventLog, folds: Folds, models: ModelLists) -> DataFrame:
    """A click takes the fold of its request, which came on the same day or the day before."""
    first, last = folds.tested_span.first, folds.tested_span.last
    clicks = log.rows(Span(first, last + DAY)).drop("fold")
    align = aligner([clicks, *models.snapshots])
    requests = run.publisher.keep(
        union(align(x).select("request_id", "fold", SERVED_ON) for x in models.snapshots)
        .groupBy("request_id", "fold")
        .agg(F.min(SERVED_ON).alias(SERVED_ON))
    )
    in_time = (days_since(F.col("day"), first) - F.col(SERVED_ON)).between(0, 1)
    clicks = align(clicks).join(requests, "request_id", "inner").where(in_time).drop(SERVED_ON)

    tested = align(folds.test).groupBy("request_id", "fold", "day").count()
    tallies = (
        requests.join(tested, ["request_id", "fold"], "full")
        .groupBy("fold")
        .agg(
            F.count_distinct(F.when(F.col(SERVED_ON).isNotNull(), F.col("request_id"))),
            F.sum(F.when(in_time, 0).otherwise(F.coalesce("count", F.lit(0)))),
        )
    )
    for fold, served, stray in tallies.collect():
        counts = {"requests": served, "rows_of_no_request_that_day": stray}
        models.counts += counts_of(log.source.name, counts, folds.names[fold])
    return clicks


def _with_segments(run: Run, truth: DataFrame, folds: Folds, models: ModelLists) -> DataFrame:
    """Add the segments that come from history or from the users table."""
    missing = [name for name in run.config.ranking.segments if not has(truth, name)]
    if not missing:
        return truth
    if HISTORY in missing:
        missing.remove(HISTORY)
        user = ["user_id", "fold", *run.config.ranking.by]
        truth = folds.training.with_known(truth, user, HISTORY)
        truth = truth.withColumn(HISTORY, F.when(F.col(HISTORY), "returning").otherwise("new"))
    if missing:
        users, counts = run.once("users", lambda: users_table(run, missing))
        models.counts += counts
        align = aligner([truth, users])
        truth = align(truth).join(align(users), "user_id", "left")
    return run.publisher.keep(evaluated_columns(run, truth, "fold"))


def _categories(run: Run, models: ModelLists) -> DataFrame | None:
    if not (run.config.items and any(m.needs("categories") for m in run.config.ranking.parsed)):
        return None
    source = run.input("items", run.config.items)
    table = run.once(
        source, lambda: run.log(source, source.read(["item_id", "categories"]), ["item_id"], None)
    )
    models.counts += counts_of("items", table.counts())
    return table.rows()


def _require_lists(ranking: Ranking, folds: Folds, models: ModelLists) -> None:
    """No list at all on a day with truth is a late snapshot, not a score of 0."""
    served = {
        (row.model, row.fold)
        for row in ranking.tally.overall
        if row.users > row.users_without_list + row.users_with_fallback
    }
    active = {row.fold for row in ranking.tally.overall}
    if has(ranking.per_user, "request_id"):
        active |= {str(row.fold) for row in folds.test.select("fold").distinct().collect()}
    for name, lists in models.logged.items():
        for fold in sorted(map(int, active)):
            if name in models.lists and (name, str(fold)) not in served:
                own = lists.where(F.col("fold") == fold) if has(lists, "fold") else lists
                if own.isEmpty():
                    raise NotReady(
                        f"Model {name!r} has no list for {folds.names[fold]}. Wait for its "
                        "snapshot, or check day_offset, max_age_days and where."
                    )


def _require_within_reach(min_relevance: float, folds: Folds) -> None:
    """A day may be quiet, but a bar that the whole log misses is a mistake."""
    highest = folds.rows.agg(F.max(F.nanvl("relevance", F.lit(None)))).collect()[0][0]
    if highest is not None and highest < min_relevance:
        raise InputError(
            f"No event reaches ranking.min_relevance = {min_relevance:g}: the highest relevance is "
            f"{highest:g}. Lower it, or check columns.relevance."
        )


def _named(ranking: Ranking, folds: Folds, models: ModelLists) -> Scored:
    def name(number: str | None) -> str | None:
        return None if number is None else folds.names[int(number)]

    scores = [replace(s, fold=name(s.fold)) for s in ranking.fold_scores if s.fold is not None]
    quiet = [fold for fold in folds.names if fold not in {score.fold for score in scores}]
    scores += undefined(list(models.lists), [m.label for m in ranking.summariser.metrics], quiet)
    counted = {(name(c.fold), c.subject, c.check): c.count for c in ranking.list_counts}
    checks = [(model, check) for model in models.lists for check in ranking.checks(model)]
    counts = [
        Count(
            fold,
            model,
            check,
            counted.get((fold, model, check), counted.get((None, model, check), 0)),
        )
        for fold in folds.names
        for model, check in checks
    ]
    points = [replace(point, fold=name(point.fold)) for point in ranking.points]
    ids = present(ranking.per_user, ["user_id", "request_id"])
    per_user = ranking.per_user.withColumns(
        {"fold": folds.name_of(F.col("fold"))} | {id_: F.col(id_).cast("string") for id_ in ids}
    )
    return Scored(ranking, scores, points, models.counts + counts, per_user)

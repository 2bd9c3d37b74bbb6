"""`predictions`: score rows of label and score, day by day where they have a time."""

from pyspark.sql import functions as F

from recevalspark.config.offline import Predictions as Settings
from recevalspark.frames import has
from recevalspark.metrics.estimates import undefined
from recevalspark.metrics.predictions import Predictions, evaluate_predictions, is_ranking
from recevalspark.metrics.results import with_spread
from recevalspark.pipelines import daily
from recevalspark.pipelines.context import Outcome, Run, counts_of
from recevalspark.pipelines.logs import clock_of, ready_days
from recevalspark.records import Score
from recevalspark.sources.days import Span
from recevalspark.sources.events import EventLog


def predictions(run: Run) -> Outcome:
    settings = run.config.predictions
    assert settings
    late = daily.late_days(run, settings)
    with run.step("reading"):
        log, days = _ready_log(run, settings, late)

    ledger = daily.Ledger(
        run.published, run.job, run.config.gates, settings.parsed, settings.baseline
    )
    pooled: list[Score] = []
    for batch in daily.batches(run, days, late, settings.batch_days):
        with run.step("scoring", batch), _evaluate(settings, log, batch) as result:
            scores = [score for score in result.fold_scores if score.fold]
            quiet = [str(day) for day in batch if all(score.fold != str(day) for score in scores)]
            scores += undefined(result.models, settings.metrics, quiet)
            counts = list(result.counts)
            for day in batch:
                counts += counts_of("predictions", log.counts(Span(day, day)), str(day))
            tables = ledger.daily_tables(batch, days, scores, result.points, counts)
            if batch.last == days.last:
                by_day = daily.scores_by_day(run, days, batch, scores)
                pooled = result.scores if batch == days else _pooled(settings, log, days, by_day)
                tables[days.last] |= daily.periods(pooled, days.first)
        run.publish(tables)
    return daily.published_outcome(run, days, pooled)


def _pooled(settings: Settings, log: EventLog, days: Span, by_day: list[Score]) -> list[Score]:
    """Areas cannot be pooled from parts, so the days of several batches are scored again as one."""
    # A model column may name other models on a reopened day than on the day asked for.
    if len(days) == 1 and not has(log.rows(), "model"):
        return with_spread(by_day, by_day)
    # Only a ranking needs to know the day of a row.
    with _evaluate(settings, log, days, any(map(is_ranking, settings.parsed))) as whole:
        return with_spread(whole.scores, by_day)


def _ready_log(run: Run, settings: Settings, late: int) -> tuple[EventLog, Span]:
    def open_log(days: Span | None) -> EventLog:
        source = run.input("predictions", settings, days)
        clock = clock_of(source, required=False)
        source.require_clock_for_partitions(clock)
        scores = {f"_score{i}": sql for i, sql in enumerate(settings.score_columns.values())}
        required = [
            "label",
            *settings.segments,
            *filter(None, [clock, None if scores else "score"]),
        ]
        optional = ["weight", "model", "user_id", "item_id", "request_id"]
        return run.log(source, source.read(required, optional, scores), [], clock)

    asked = daily.asked_days(run, settings)
    if settings.partition or clock_of(run.input("predictions", settings), required=False):
        return ready_days(run, settings, open_log, lambda last: Span(last, last), asked, 0, late)
    log, day = open_log(None), run.request.day or run.calendar.today()
    log.require_rows()
    return log, Span(day, day)


def _evaluate(settings: Settings, log: EventLog, days: Span, by_day: bool = True) -> Predictions:
    rows, day = log.rows(days).drop("fold"), F.col("day") if log.dated else F.lit(days.last)
    return evaluate_predictions(
        rows.withColumn("fold", day) if by_day else rows,
        settings.metrics,
        scores={name: f"_score{i}" for i, name in enumerate(settings.score_columns)},
        threshold=settings.threshold,
        baseline=settings.baseline,
        segments=settings.segments,
        unit=settings.unit,
        min_relevance=settings.min_relevance,
        curve_points=settings.curve_points,
    )

"""`replay`: for each day, train on the days before it and test on it."""

from pyspark.sql import functions as F

from recevalspark.config.offline import Replay
from recevalspark.frames import union
from recevalspark.pipelines import daily
from recevalspark.pipelines.context import Outcome, Run
from recevalspark.pipelines.logs import interactions, ready_days, window_counts
from recevalspark.pipelines.scoring import Scored, score_folds
from recevalspark.records import Score
from recevalspark.sources.days import Span
from recevalspark.splits.temporal import history, replay_folds
from recevalspark.store.load import read_days


def replay(run: Run) -> Outcome:
    config, settings = run.config, run.config.replay or Replay()
    source, train_days = config.interactions, history(settings.train_days)
    assert source
    # A request's clicks may come on the next day, which a nightly run sees only in part.
    click_days = int(config.ranking.unit == "request_id")
    late = daily.late_days(run, source, at_least=click_days)
    with run.step("reading"):
        log, days = ready_days(
            run,
            source,
            interactions(run, source, "interactions", needs_time=True),
            lambda last: Span(last, last),
            daily.asked_days(run, settings),
            train_days,
            days_before=late,
            days_after=click_days,
        )

    batches = list(daily.batches(run, days, late, settings.batch_days))
    run.replayed = Span(batches[0].first, days.last)
    ledger = daily.Ledger(
        run.published, run.job, run.config.gates, config.ranking.parsed, config.ranking.baseline
    )
    pooled: list[Score] = []
    for batch in batches:
        with run.step("scoring", batch):
            folds = replay_folds(
                log.rows(batch.with_history(train_days)), batch, settings.train_days
            )
            scored = score_folds(run, log, folds, exclude_seen=False)
        with scored.ranking:
            counts = [
                c
                for day in folds.tested_days
                for c in window_counts(log, day, train_days, str(day))
            ]
            tables = ledger.daily_tables(
                batch, days, scored.scores, scored.points, counts + scored.counts
            )
            if batch.last == days.last:
                with run.step("pooling"):
                    pooled = _pooled(run, scored, batch, days)
                tables[days.last] |= daily.periods(pooled, days.first)
            per_user = scored.per_user.withColumn("day", F.col("fold").cast("date"))
            run.publish(tables, per_user=per_user)
    return daily.published_outcome(run, days, pooled)


def _pooled(run: Run, last: Scored, batch: Span, days: Span) -> list[Score]:
    """All the run's days together. Those of earlier batches are read back from their tables."""
    scores = daily.scores_by_day(run, days, batch, last.scores)
    users = last.ranking.per_user  # its ids are not yet text, and group more quickly
    if earlier := [day for day in days if day not in batch]:
        published = read_days(run.spark, run.published, run.job, "per_user", earlier)
        users = union([last.per_user, published])
    return last.ranking.summariser.pooled(lambda: users, scores)

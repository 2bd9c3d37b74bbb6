"""`abtest`: from exposure and event logs, or a ready table, to effects and a verdict."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from recevalspark.config.online import AbTest
from recevalspark.errors import InputError
from recevalspark.frames import cached, count_if, has, quoted, refuse
from recevalspark.online.arms import compare_arms
from recevalspark.online.decisions import Rules
from recevalspark.online.outcomes import OnlineMetric, Windows, as_flag, first_exposures
from recevalspark.pipelines import experiments
from recevalspark.pipelines.context import Outcome, Run, counts_of
from recevalspark.records import Check, Count
from recevalspark.sources.casts import KEPT
from recevalspark.sources.days import DAY, Span
from recevalspark.sources.inputs import Input

_MOST_IN_TWO_ARMS = 0.01


@dataclass(frozen=True)
class _Users:
    rows: DataFrame
    """One for each user. `arm` is null for a user who was seen in two."""
    day: date
    is_final: bool
    counts: list[Count]


def abtest(run: Run) -> Outcome:
    settings = run.config.abtest
    assert settings
    # Users' names for metrics may hold anything, so the columns are numbered.
    columns = {name: f"_m{index}" for index, name in enumerate(settings.metrics)}
    metrics = {columns[name]: metric for name, metric in settings.metrics.items()}
    with run.step("reading"):
        users = (_ready_table if settings.users else _from_logs)(run, settings, metrics)
    run.publisher.claim([users.day])

    with run.step("comparing"):
        rows = cached(users.rows.drop("user_id"))
        run.callback(rows.unpersist)
        primary = F.col(f"{columns[settings.primary_metric]}_y")
        in_one_arm = F.col("arm").isNotNull()
        tallies = count_if(
            users=F.lit(True),
            users_in_two_arms=~in_one_arm,
            users_pending=in_one_arm & primary.isNull(),
        )
        tally = rows.agg(*tallies).collect()[0].asDict()
        comparison = compare_arms(
            rows.where(in_one_arm),
            {name: settings.metrics[name].measure(column) for name, column in columns.items()},
            control=run.config.control(settings),
            weights=run.config.arm_weights,
            segments=settings.segments,
            alpha=settings.alpha,
            planned_users=settings.planned_users,
            detect=settings.detect,
            candidates=run.request.only_models,
            null_is_pending=not settings.users,
        )

    checks = [comparison.sample_ratio, _two_arms(tally["users_in_two_arms"], tally["users"])]
    verdicts = _rules(settings, users.is_final).verdicts(comparison.rows, checks)
    counts = users.counts + counts_of("experiment", tally)
    return experiments.publish(run, users.day, comparison.rows, checks, counts, verdicts)


def _from_logs(run: Run, settings: AbTest, metrics: dict[str, OnlineMetric]) -> _Users:
    assert settings.exposures and settings.events
    before = settings.before_days if any(metric.cuped for metric in metrics.values()) else 0
    source = run.input(
        "abtest.exposures", settings.exposures, experiments.days_to_read(run, settings)
    )
    rows = _of_experiment(source, settings, ["user_id", "arm", "timestamp", *settings.segments], {})
    exposures = run.log(source, rows, ["user_id", "arm"], "timestamp")
    exposures.require_rows()

    source = run.input(
        "abtest.events", settings.events, experiments.days_to_read(run, settings, before)
    )
    numbers = {**metric.numbers(name) for name, metric in metrics.items()}
    conditions = {f"{name}_where": metric.where for name, metric in metrics.items()}
    rows = source.read(["user_id", "timestamp"], numbers=numbers, conditions=conditions)
    events = run.log(source, rows, ["user_id"], "timestamp")
    day, last = experiments.last_day(run, settings, events)

    # Enrolment may have ended, but no day of it, and no day of its users' events, may be missing.
    enrolled = Span(settings.start or exposures.days[0], min(last, exposures.days[-1] - DAY))
    exposures.require_partitions(enrolled, Span(last, last))
    if settings.start:
        events.require_partitions(Span(settings.start, last), Span(settings.start, last))

    days = experiments.since_start(settings, last)
    exposed = first_exposures(exposures.rows(days), settings.segments)
    read = Span(exposures.days[0], last).with_history(before + 1)
    needed = events.rows(read).select("user_id", "timestamp", "day", *numbers, *conditions)
    users = Windows(run.calendar, last, settings.window_days, before).per_user(
        exposed, needed, metrics
    )
    counts = [
        *counts_of(exposures.source.name, exposures.counts(days)),
        *counts_of(events.source.name, events.counts(read)),
    ]
    return _Users(users, day, last == settings.end, counts)


def _ready_table(run: Run, settings: AbTest, metrics: dict[str, OnlineMetric]) -> _Users:
    assert settings.users
    source = run.input("abtest.users", settings.users)
    numbers = {**metric.numbers(name) for name, metric in metrics.items()}
    numbers |= {f"{name}_y_before": m.covariate for name, m in metrics.items() if m.covariate}
    user = ["user_id"] * source.has("user_id")
    rows = _of_experiment(source, settings, [*user, "arm", *settings.segments], numbers)
    table = run.log(source, rows, [*user, "arm"], None)
    table.require_rows()

    users = table.rows().select(quoted([*user, "arm", *settings.segments, *numbers]))
    shares = [f"{name}_y" for name, metric in metrics.items() if metric.is_share]
    users = users.withColumns({name: as_flag(F.col(name)) for name in shares})
    if user:
        same = Window.partitionBy("user_id")
        in_one_arm = F.min("arm").over(same) == F.max("arm").over(same)
        copy = F.row_number().over(same.orderBy("arm"))
        twice = refuse("abtest.users: user ", F.col("user_id"), " has two rows. Sum them into one.")
        users = users.withColumns({"_copy": copy, "arm": F.when(in_one_arm, F.col("arm"))})
        users = users.where(F.when(F.col("_copy") == 1, True).when(F.col("arm").isNotNull(), twice))
    day = run.request.day or run.calendar.today()
    return _Users(users, day, True, counts_of(source.name, table.counts()))


def _of_experiment(
    source: Input, settings: AbTest, required: list[str], numbers: dict[str, str]
) -> DataFrame:
    """A table that several experiments share says which one each row is of."""
    rows = source.read(required, ["experiment"], numbers)
    if not has(rows, "experiment"):
        return rows
    if settings.experiment:
        names = {settings.experiment, settings.experiment.rpartition("/")[2]}
        return rows.withColumn(
            KEPT, F.col(KEPT) & F.coalesce(F.col("experiment").isin(*names), F.lit(False))
        )
    if len(rows.where(KEPT).select("experiment").distinct().take(2)) > 1:
        raise InputError(
            f"{source.name} holds several experiments. Choose one with abtest.experiment."
        )
    return rows


def _two_arms(twice: int, users: int) -> Check:
    share = twice / max(users, 1)
    detail = f"{twice:,} of {users:,} users were seen in two arms and left out"
    return Check("arms", "two_arms", share, None, share <= _MOST_IN_TWO_ARMS, detail)


def _rules(settings: AbTest, is_final: bool) -> Rules:
    metrics = settings.metrics.items()
    return Rules(
        "abtest",
        settings.primary_metric,
        settings.alpha,
        settings.min_users,
        fixed_horizon=is_final,
        signs={name: metric.sign for name, metric in metrics},
        tolerated_losses={
            name: m.tolerated_loss for name, m in metrics if m.tolerated_loss is not None
        },
    )

"""Opens the logs that several jobs read."""

from collections.abc import Callable
from datetime import date

from pyspark.sql import DataFrame

from recevalspark.config.offline import Interactions
from recevalspark.errors import InputError
from recevalspark.frames import present, quoted
from recevalspark.pipelines.context import Run, counts_of
from recevalspark.records import Count
from recevalspark.sources.days import DAY, Span
from recevalspark.sources.events import (
    LEARNABLE,
    ROWS_READ,
    UNLEARNT,
    EventLog,
    last_ready_partition,
)
from recevalspark.sources.ids import IDS
from recevalspark.sources.inputs import Input
from recevalspark.sources.spec import Source

HISTORY = "history"
"""The segment that says whether a user is new or returning."""

type LogOpener = Callable[[Span | None], EventLog]
"""Opens a log. Where it has declared partitions, only those of the given days."""


def clock_of(source: Input, required: bool) -> str | None:
    """`timestamp` decides an event's day, and `day` only where there is no timestamp."""
    clock = source.first_of("timestamp", "day")
    if clock == "day" and source.has("timestamp"):
        return "timestamp"
    return clock or ("timestamp" if required else None)


def interactions(run: Run, source: Source, name: str, needs_time: bool) -> LogOpener:
    ranking = run.config.ranking
    train_where = source.train_where if isinstance(source, Interactions) else None

    def open_log(days: Span | None) -> EventLog:
        log = run.input(name, source, days)
        clock = clock_of(log, needs_time)
        required = ["user_id", "item_id", *filter(None, [clock])]
        optional = ["relevance", *ranking.by, *ranking.segments]
        if run.job != "split":
            required += [ranking.unit, *ranking.by] if name != "split.train" else ranking.by
        rows = log.read(
            required, optional, conditions={LEARNABLE: train_where} if train_where else {}
        )
        return run.log(log, rows, ["user_id", "item_id"], clock)

    return open_log


def evaluated_columns(run: Run, rows: DataFrame, *more: str) -> DataFrame:
    """Without the source's own columns, which Spark would otherwise carry to a stored copy."""
    ranking = run.config.ranking
    names = [*IDS, "timestamp", "day", "relevance", *ranking.by, *ranking.segments, *more]
    return rows.select(quoted(present(rows, dict.fromkeys(names))))


def ready_days(
    run: Run,
    source: Source,
    open_log: LogOpener,
    tested: Callable[[date], Span],
    asked: Span | None,
    history: int | None,
    days_before: int = 0,
    days_after: int = 0,
) -> tuple[EventLog, Span]:
    """The log and the days to test: those asked for, or else `tested(the last ready day)`."""

    def opened(days: Span) -> EventLog:
        wider = Span(days.first - DAY * days_before, days.last + DAY * days_after)
        return open_log(wider.with_history(history))

    if asked is None and (latest := last_ready_partition(run.input("The log", source))):
        asked = tested(latest)
    log = opened(asked) if asked else open_log(None)
    days = asked or tested(log.last_ready_day())
    log.require_ready(days, days.with_history(history))
    return log, days


def window_counts(
    log: EventLog, tested: Span, history: int | None, fold: str | None
) -> list[Count]:
    """What became of the rows of a fold's test days, and of its training days."""
    training = Span(tested.with_history(history).first, tested.first - DAY)
    before = log.counts(training, undated=False)
    left_out = sum(count for check, count in before.items() if check in log.checks[1:])
    counts = log.counts(tested) | {
        "train_rows_read": before[ROWS_READ],
        "train_rows_left_out": left_out,
    }
    if UNLEARNT in before:
        counts[UNLEARNT] = before[UNLEARNT]
    return counts_of(log.source.name, counts, fold)


def users_table(run: Run, columns: list[str]) -> tuple[DataFrame, list[Count]]:
    """A row for each user, and what became of the table's rows."""
    if not run.config.users:
        raise InputError(
            f"The segment {columns[0]!r} is not a column of interactions. Name it under columns, "
            "or add a [users] table that has it."
        )
    source = run.input("users", run.config.users)
    table = run.log(source, source.read(["user_id", *columns]), ["user_id"], None)
    users = table.rows().select("user_id", *quoted(columns)).distinct()
    for row in users.groupBy("user_id").count().where("count > 1").take(1):
        raise InputError(f"users: user {row.user_id} has rows that disagree. Keep one a user.")
    return users, counts_of("users", table.counts())

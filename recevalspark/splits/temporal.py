"""Splits by calendar day. No fold trains on a row from its first test day or later."""

from dataclasses import KW_ONLY, dataclass, replace
from datetime import date, time
from typing import Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.errors import InputError
from recevalspark.frames import has, refusals, require, types
from recevalspark.sources import values
from recevalspark.sources.days import DAY, Calendar, Span, as_date, days_since
from recevalspark.sources.ids import complain_about
from recevalspark.sources.spec import check_time_format
from recevalspark.splits.folds import CELL, Folds, single_fold

type TrainDays = int | Literal["all"]


def history(train_days: TrainDays) -> int | None:
    if train_days == "all":
        return None
    if not isinstance(train_days, int) or train_days < 1:
        raise InputError(f'train_days must be 1 or more, or "all", not {train_days!r}.')
    return train_days


def replay_folds(log: DataFrame, days: Span, train_days: TrainDays) -> Folds:
    """A fold for each day of a log that has a `day` column."""
    length = history(train_days)
    rows = log.where(days.with_history(length).holds(F.col("day")))
    rows = rows.withColumn(CELL, days_since(F.col("day"), days.first))

    def trains(cell: Column, fold: Column) -> Column:
        age = fold - cell
        return age >= 1 if length is None else age.between(1, length)

    return Folds(rows, [str(day) for day in days], trains, [Span(day, day) for day in days])


def time_fold(log: DataFrame, tested: Span, train_days: TrainDays) -> Folds:
    rows = log.where(tested.with_history(history(train_days)).holds(F.col("day")))
    return single_fold(rows, str(tested.last), tested.holds(F.col("day")), [tested])


@dataclass(frozen=True)
class _ByDay:
    _: KW_ONLY
    timezone: str = "UTC"
    day_starts_at: time | str = "00:00"
    time_format: str | None = None

    def _dated(self, log: DataFrame) -> DataFrame:
        calendar = Calendar(self.timezone, time.fromisoformat(str(self.day_starts_at)))
        name = "day" if has(log, "day") and not has(log, "timestamp") else "timestamp"
        require(log, [name], "The log")
        reader = values.day if name == "day" else values.instant
        complain = complain_about(f"Column {name}")
        pattern = check_time_format(self.time_format)
        value = reader(name, types(log)[name], pattern, calendar, complain)
        return log.withColumn("day", value if name == "day" else calendar.day_of(value))

    @staticmethod
    def _counting_undated(folds: Folds, log: DataFrame) -> Folds:
        def count(_: DataFrame) -> dict[str, int]:
            return {"rows_without_time": log.where(F.col("day").isNull()).count()}

        return replace(folds, counter=count)


@dataclass(frozen=True)
class Replay(_ByDay):
    """For each day from `start` to `end`: train on the `train_days` before it, test on it."""

    start: date | str
    end: date | str
    train_days: TrainDays = 30

    def split(self, log: DataFrame) -> Folds:
        dated = self._dated(log)
        folds = replay_folds(dated, Span.asked(self.start, self.end), self.train_days)
        return self._counting_undated(folds, dated)


@dataclass(frozen=True)
class TimeSplit(_ByDay):
    """Test on the `test_days` that end on `end`, and train on the `train_days` before them.

    Without `end`, the log's last day is left out, because it may be only half there.
    """

    train_days: TrainDays = 25
    test_days: int = 5
    end: date | str | None = None

    def split(self, log: DataFrame) -> Folds:
        if self.test_days < 1:
            raise InputError(f"test_days must be 1 or more, not {self.test_days}.")
        dated = self._dated(log)
        last = as_date(self.end) if self.end else _last_whole_day(dated)
        tested = Span.asked(last - DAY * (self.test_days - 1), last)
        return self._counting_undated(time_fold(dated, tested, self.train_days), dated)


def _last_whole_day(log: DataFrame) -> date:
    with refusals():
        latest: date | None = log.agg(F.max("day")).collect()[0][0]
    if latest is None:
        raise InputError("The log has no row with a time, so it cannot be split by time.")
    return latest - DAY

"""Calendar days in one time zone, whatever the session's or the machine's zone is."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark import limits
from recevalspark.errors import InputError
from recevalspark.frames import present
from recevalspark.spec import known_zone

DAY = timedelta(days=1)
DAY_MICROS = 86_400_000_000
EPOCH = date(1970, 1, 1)


def as_date(value: date | str) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"{value!r} is not a day. Write it as YYYY-MM-DD.") from None


def days_since(day: Column, origin: date) -> Column:
    return F.datediff(day, F.lit(origin))


def event_order(events: DataFrame) -> Column:
    """The time, or else the day. Events with neither all tie."""
    clocks = present(events, ["timestamp", "day"])
    return F.col(clocks[0]) if clocks else F.lit(0)


@dataclass(frozen=True)
class Span:
    """The days from `first` to `last`, both included."""

    first: date
    last: date

    @classmethod
    def asked(cls, first: date | str, last: date | str) -> Span:
        span = cls(as_date(first), as_date(last))
        if span.first > span.last:
            raise InputError(f"The start, {first}, is after the end, {last}. Swap them.")
        limits.check(f"Days from {first} to {last}", len(span), limits.DAYS, "Check the years.")
        return span

    def __len__(self) -> int:
        return max((self.last - self.first).days + 1, 0)

    def __bool__(self) -> bool:
        """A span that ends before it starts holds no day, which is not the same as no span."""
        return True

    def __iter__(self) -> Iterator[date]:
        return (self.first + DAY * step for step in range(len(self)))

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def __str__(self) -> str:
        return f"{self.first} to {self.last}" if len(self) > 1 else str(self.first)

    def with_history(self, days: int | None) -> Span:
        """This span and the given number of days before it; None means all of them."""
        return Span(EPOCH if days is None else self.first - DAY * days, self.last)

    def holds(self, day: Column) -> Column:
        return day.between(F.lit(self.first), F.lit(self.last))


@dataclass(frozen=True)
class Calendar:
    timezone: str = "UTC"
    day_starts_at: time = time(0)

    def __post_init__(self) -> None:
        known_zone(self.timezone)

    @property
    def offset(self) -> timedelta:
        return datetime.combine(date.min, self.day_starts_at) - datetime.min

    def start(self, day: date) -> datetime:
        return datetime.combine(day, self.day_starts_at, ZoneInfo(self.timezone)).astimezone(UTC)

    def day_at(self, instant: datetime) -> date:
        wall_clock = instant.astimezone(ZoneInfo(self.timezone)).replace(tzinfo=None)
        day = (wall_clock - self.offset).date()
        return day + DAY * (instant >= self.start(day + DAY))

    def today(self) -> date:
        return self.day_at(datetime.now(UTC))

    def not_future(self, days: Set[date]) -> list[date]:
        """In order, up to today: a wrong clock must not make today look finished."""
        today = self.today()
        return sorted([day for day in days if day <= today] or days)

    def day_of(self, instant: Column) -> Column:
        """`day_at` as a column. It counts microseconds, since `to_date` uses the session's zone."""
        wall_clock = instant
        if self.timezone != "UTC":
            wall_clock = F.from_utc_timestamp(instant, self.timezone)
        micros, offset = F.unix_micros(wall_clock), self.offset // timedelta(microseconds=1)
        day = F.floor((micros - offset if offset else micros) / DAY_MICROS)
        if offset and self._may_start_twice:
            next_start = F.timestamp_micros((day + 1) * DAY_MICROS + offset)
            day += (instant >= F.to_utc_timestamp(next_start, self.timezone)).cast("int")
        return F.date_from_unix_date(day.cast("int"))

    @cached_property
    def _may_start_twice(self) -> bool:
        """Whether the clock is ever put back across a day's start. That day has begun even so."""
        zone, days = ZoneInfo(self.timezone), Span(EPOCH, self.today() + DAY * 366)
        starts = (datetime.combine(day, self.day_starts_at, zone) for day in days)
        return any(start.timestamp() < start.replace(fold=1).timestamp() for start in starts)

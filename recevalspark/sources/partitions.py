"""Which partitions of a table hold which days."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from urllib.parse import unquote

from pyspark.sql import Column
from pyspark.sql import functions as F

from recevalspark.errors import InputError, NotReady
from recevalspark.sources.days import DAY, Calendar, Span
from recevalspark.sources.spec import Partition
from recevalspark.store.files import Files

PARTITION = "_partition"
"""The day of a row's partition."""


@dataclass(frozen=True)
class Partitioning:
    spec: Partition
    calendar: Calendar

    @property
    def _own_calendar(self) -> Calendar:
        return Calendar(self.spec.timezone or self.calendar.timezone)

    def folders(self, files: Files, root: str) -> dict[str, date | None]:
        """The `column=value` folders under a root, with their days. That of nulls has none."""
        for above in ("", "*=*/", "*=*/*=*/"):
            days = {}
            for folder in files.glob(root, f"{above}*=*"):
                column, _, value = unquote(folder.rsplit("/", 1)[-1]).partition("=")
                if column.lower() == self.spec.column.lower():
                    is_null = "HIVE_DEFAULT" in value
                    days[f"{root}/{folder}"] = None if is_null else self._parse(value)
            if days:
                return days
        return {}

    def _parse(self, value: str) -> date:
        codes = {"yyyy": "%Y", "MM": "%m", "dd": "%d"}
        try:
            pattern = re.sub("yyyy|MM|dd", lambda found: codes[found[0]], self.spec.format)
            return datetime.strptime(value, pattern).date()
        except ValueError:
            raise InputError(
                f"The partition {self.spec.column}={value} is not a day in the format "
                f"{self.spec.format}. Set partition.format."
            ) from None

    def on_time(self, days: Span) -> Span:
        """The partitions that events of these days reach when they are not late."""
        start, end = self.calendar.start(days.first), self.calendar.start(days.last + DAY)
        own = self._own_calendar
        return Span(own.day_at(start), own.day_at(end - timedelta(microseconds=1)))

    def to_read(self, days: Span) -> Span:
        on_time = self.on_time(days)
        return Span(on_time.first, on_time.last + DAY * self.spec.late_days)

    def may_hold(self, days: Span) -> Column:
        """Whether a row's partition is read for these days. One with no day may hold any."""
        return F.col(PARTITION).isNull() | self.to_read(days).holds(F.col(PARTITION))

    def day_begun(self, existing: set[date]) -> date:
        """The day that was under way when the last partition opened. Those before it are over."""
        own = self._own_calendar
        return self.calendar.day_at(own.start(own.not_future(existing)[-1]))

    def require(self, name: str, existing: set[date], days: Span, tested: Span) -> None:
        """Refuse gaps. Training may reach back to before the table began."""
        if self.spec.allow_gaps:
            return
        begun = min([*existing, self.on_time(Span(tested.first, tested.first)).last])
        needed = self.on_time(days)
        missing = [
            day for day in Span(max(needed.first, begun), needed.last) if day not in existing
        ]
        if missing:
            shown = ", ".join(map(str, missing[:5])) + (", ..." if missing[5:] else "")
            raise NotReady(
                f"{name} has no partition {self.spec.column} for {shown}. Wait for it, or set "
                "partition.allow_gaps = true if such days have no events."
            )

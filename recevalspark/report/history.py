"""What one job has published, as the report needs it. Only small tables are read."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Any

from recevalspark.metrics.accuracy import ACCURACY
from recevalspark.records import EVERYBODY, Count, RunRecord, Score
from recevalspark.report.movement import Movement, movement
from recevalspark.sources.days import EPOCH, Span
from recevalspark.store.published import Published

TRAILING_DAYS = 7

type Series = dict[str, dict[str, dict[date, Score]]]
"""By metric, model and day."""


@dataclass(frozen=True)
class History:
    published: Published
    job: str
    days: list[date]
    unfinished: list[date]
    asked: Span | None

    @classmethod
    def of(cls, published: Published, job: str, within: Span | None) -> History:
        begun = [day for day in published.days(job) if within is None or day in within]
        whole = [day for day in begun if published.is_whole(job, day)]
        return cls(published, job, whole, sorted({*begun} - {*whole}), within)

    def latest(self, table: str, **equal: str) -> list[Any]:
        return self.published.rows(self.job, table, self.days[-1], **equal) if self.days else []

    @property
    def period(self) -> list[Score]:
        """What the last run pooled. A day from the middle of a backfill stands for itself."""
        if pooled := self.latest("periods", segment=EVERYBODY):
            return pooled
        own = self.latest("metrics", segment=EVERYBODY)
        return [replace(score, start=self.days[-1]) for score in own]

    @cached_property
    def runs(self) -> dict[date, RunRecord]:
        return {day: run for day in self.days if (run := self.published.run(self.job, day))}

    @property
    def gaps(self) -> list[date]:
        """Days that a day-by-day job skipped."""
        if self.job not in ("replay", "predictions") or not self.days:
            return []
        span = self.asked or Span(EPOCH, self.days[-1])
        first = self.days[0] if span.first == EPOCH else span.first
        return sorted({*Span(first, span.last)} - {*self.days, *self.unfinished})

    @property
    def config_changes(self) -> list[date]:
        pairs = pairwise(self.runs.items())
        return [day for (_, old), (day, new) in pairs if old.fingerprint != new.fingerprint]

    @property
    def counts(self) -> list[Count]:
        return [] if self.job == "funnel" else self.latest("quality")

    def series(self, table: str) -> Series:
        found: Series = defaultdict(lambda: defaultdict(dict))
        for day in self.days:
            for score in self.published.rows(self.job, table, day, segment=EVERYBODY):
                found[score.metric][score.model][day] = score
        return found

    def movements(self) -> dict[str, list[tuple[str, str, Movement]]]:
        """For each metric: model, segment column, and the last day against the days before it."""
        groups: dict[tuple[str, str, str], tuple[list[Score], list[Score]]]
        groups = defaultdict(lambda: ([], []))
        for day in self.days[-1 - TRAILING_DAYS :]:
            for score in self.published.rows(self.job, "metrics", day):
                if score.metric.partition("@")[0] in ACCURACY:
                    column = score.segment.partition("=")[0]
                    groups[score.metric, score.model, column][day == self.days[-1]].append(score)
        found = defaultdict(list)
        for (metric, model, column), (before, after) in groups.items():
            if moved := movement(before, after):
                found[metric].append((model, column, moved))
        return {
            metric: [row for row in rows if row[1] != EVERYBODY] or rows
            for metric, rows in found.items()
        }

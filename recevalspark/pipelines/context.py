"""What every job is handed, and what it hands back."""

import json
import platform
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from recevalspark import __version__
from recevalspark.config.fingerprint import config_json, fingerprint, public
from recevalspark.config.root import Config
from recevalspark.errors import InputError
from recevalspark.records import Check, Count, Effect, RunRecord, Score, Verdict
from recevalspark.sources.days import Span
from recevalspark.sources.events import EventLog
from recevalspark.sources.inputs import Input
from recevalspark.sources.spec import Source
from recevalspark.store.published import Published
from recevalspark.store.publisher import DayRows, Publisher
from recevalspark.store.tables import FORMAT_VERSION, RUNS


@dataclass(frozen=True)
class Request:
    """What the caller asked for."""

    job: str
    config: Config
    days: Span | None = None
    is_backfill: bool = False
    resume: bool = False
    only_models: Sequence[str] | None = None
    progress: Callable[[str], None] = lambda step: None

    @property
    def day(self) -> date | None:
        """For the jobs that publish a single day."""
        if self.days and len(self.days) > 1:
            raise InputError(f"{self.job} evaluates one day. Give --date, not --start and --end.")
        return self.days.last if self.days else None


@dataclass
class Outcome:
    job: str
    days: Span
    location: str
    scores: list[Score] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    tiers: list[Outcome] = field(default_factory=list)
    gate_failed: bool = False
    left_out: set[str] = field(default_factory=set)
    """The models that the request's `only_models` kept from being scored."""


class Run(ExitStack):
    """One job's session, inputs and output. Leaving it frees all that it opened."""

    def __init__(self, spark: SparkSession, published: Published, request: Request) -> None:
        super().__init__()
        self.spark: SparkSession = spark
        self.published, self.request = published, request
        self.job, self.config, self.calendar = request.job, request.config, request.config.calendar
        self.fingerprint = fingerprint(self.config, self.job, request.only_models)
        self.left_out: set[str] = set()
        self.replayed: Span | None = None
        """From the first day of a replay's first batch to the last of its last."""
        self._made: dict[Hashable, Any] = {}
        self._started = datetime.now(UTC)
        self._timings: Counter[str] = Counter()
        self._assumed_complete = False
        self.publisher = self.enter_context(Publisher(published, self.job, self.config.name))

    @contextmanager
    def step(self, name: str, detail: object = "") -> Iterator[None]:
        self.request.progress(f"{self.job}: {name} {detail}".rstrip())
        began = time.monotonic()
        yield
        self._timings[name] += round((time.monotonic() - began) * 1000)

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """So that each batch need not list, parse or check an input again."""
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def input(self, name: str, source: Source, days: Span | None = None) -> Input:
        self._assumed_complete |= source.assume_complete
        opened = partial(Input, self.spark, name, source, self.calendar, days)
        return opened() if source.partition else self.once((name, id(source)), opened)

    def log(
        self, source: Input, rows: DataFrame, needs: Sequence[str], clock: str | None
    ) -> EventLog:
        return EventLog(source, rows, needs, clock, self.publisher.keep)

    def publish(self, days: Mapping[date, DayRows], **large: DataFrame) -> None:
        """Replace these days. Large tables of several days have a `day` column."""
        with self.step("publishing"):
            self.publisher.claim(days)
            for table, rows in large.items():
                self.publisher.stage(table, rows, days)
            record = self._record()
            self.publisher.commit({day: {**rows, RUNS: [record]} for day, rows in days.items()})

    def outcome(self, days: Span | date) -> Outcome:
        span = days if isinstance(days, Span) else Span(days, days)
        location = public(self.published.location(self.job), self.config)
        return Outcome(self.job, span, location, left_out=self.left_out)

    def _record(self) -> RunRecord:
        return RunRecord(
            name=self.config.name,
            job=self.job,
            config=config_json(self.config),
            fingerprint=self.fingerprint,
            format_version=FORMAT_VERSION,
            recevalspark_version=__version__,
            spark_version=self.spark.version,
            python_version=platform.python_version(),
            started_at=self._started,
            seconds=(datetime.now(UTC) - self._started).total_seconds(),
            timings=json.dumps({name: millis / 1000 for name, millis in self._timings.items()}),
            assumed_complete=self._assumed_complete,
        )


def counts_of(subject: str, counts: Mapping[str, int], fold: str | None = None) -> list[Count]:
    return [Count(fold, subject, check, count) for check, count in counts.items()]


def in_fold(records: Iterable[Count], fold: str) -> list[Count]:
    """A fold's own counts, and those that hold for every fold."""
    return [Count(fold, c.subject, c.check, c.count) for c in records if c.fold in (fold, None)]

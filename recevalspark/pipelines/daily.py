"""What `replay` and `predictions` share: which days to run, in which batches, under which gates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from recevalspark.config.offline import Days
from recevalspark.metrics.gates import Evidence, Gate, blocked
from recevalspark.metrics.names import Metric
from recevalspark.metrics.results import with_spread
from recevalspark.pipelines.context import Outcome, Run, in_fold
from recevalspark.records import Count, Point, Score, Verdict
from recevalspark.sources.days import DAY, Span
from recevalspark.sources.spec import Source
from recevalspark.store.published import Published
from recevalspark.store.publisher import DayRows


def asked_days(run: Run, section: Days) -> Span | None:
    if run.request.days is None and section.start and section.end:
        return Span.asked(section.start, section.end)
    return run.request.days


def late_days(run: Run, source: Source, at_least: int = 0) -> int:
    """How many earlier days a nightly run evaluates again, because late events may have come."""
    declared = source.partition.late_days if source.partition else 0
    return 0 if run.request.is_backfill else max(declared, at_least)


def _reopened(run: Run, days: Span, late: int) -> list[date]:
    """Only days that this config has published: a first night does not reach back on its own."""
    earlier = Span(days.first - DAY * late, days.first - DAY) if late and len(days) == 1 else ()
    runs = {day: run.published.run(run.job, day) for day in earlier}
    return [day for day, record in runs.items() if record and record.name == run.config.name]


def batches(run: Run, asked: Span, late: int, size: int) -> Iterator[Span]:
    """Runs of consecutive days. The last day always runs, since it files the pooled result."""
    days = [*_reopened(run, asked, late), *asked]
    run.publisher.claim(days)
    may_skip = Span(asked.first, asked.last - DAY) if run.request.resume else ()
    todo = [day for day in days if not (day in may_skip and _is_done(run, day))]
    while todo:
        length = next(
            n for n in range(min(size, len(todo)), 0, -1) if len(Span(todo[0], todo[n - 1])) == n
        )
        yield Span(todo[0], todo[length - 1])
        del todo[:length]


def _is_done(run: Run, day: date) -> bool:
    record = run.published.run(run.job, day)
    return bool(
        record and record.fingerprint == run.fingerprint and run.published.is_whole(run.job, day)
    )


@dataclass
class Ledger:
    """Turns a job's records into each day's tables, with the gates' verdicts."""

    published: Published
    job: str
    gates: Sequence[Gate]
    metrics: Sequence[Metric]
    baseline: str | None

    def __post_init__(self) -> None:
        self._recent: dict[date, Sequence[Score]] = {}

    def evidence(self, day: date, scores: Sequence[Score], counts: Sequence[Count]) -> Evidence:
        gates = [gate for gate in self.gates if gate.max_fall is not None]
        reach = max((gate.trailing_days for gate in gates), default=0)
        earlier = [day - DAY * back for back in range(1, reach + 1)]
        self._recent = {each: self._scores_of(each) for each in earlier} | {day: scores}
        signs = {metric.label: metric.family.good for metric in self.metrics}
        history = [self._recent[each] for each in earlier]
        return Evidence(self.job, scores, counts, history, signs, self.baseline)

    def _scores_of(self, day: date) -> Sequence[Score]:
        if day in self._recent:
            return self._recent[day]
        published, job = self.published, self.job
        table = "periods" if job == "offline" else "metrics"
        return published.rows(job, table, day) if published.is_whole(job, day) else []

    def tables(
        self,
        day: date,
        scores: Sequence[Score],
        pooled: Sequence[Score],
        points: Sequence[Point],
        counts: Sequence[Count],
    ) -> dict[str, Sequence[object]]:
        """`scores` are the day's folds, and `pooled` their pooled values."""
        return {
            "metrics": scores,
            "comparisons": [score for score in pooled if score.baseline],
            "curves": points,
            "quality": counts,
            "verdicts": self.evidence(day, pooled, counts).judge(self.gates),
        }

    def daily_tables(
        self,
        days: Span,
        asked: Span,
        scores: Sequence[Score],
        points: Sequence[Point],
        counts: Sequence[Count],
    ) -> dict[date, dict[str, Sequence[object]]]:
        tables = {}
        for day in days:
            fold = str(day)
            own = [score for score in scores if score.fold == fold]
            curves = [point for point in points if point.fold == fold]
            tables[day] = self.tables(day, own, own, curves, in_fold(counts, fold))
            if day not in asked:
                tables[day] |= periods(with_spread(own, own), day)
        return tables


def scores_by_day(run: Run, days: Span, batch: Span, latest: Sequence[Score]) -> list[Score]:
    """Those of the last batch are at hand. The other days' are read back from their tables."""
    scores = [score for score in latest if str(score.fold) >= str(days.first)]
    earlier = [day for day in days if day not in batch]
    return scores + [*run.published.rows(run.job, "metrics", day) for day in earlier]


def periods(pooled: Sequence[Score], start: date) -> DayRows:
    return {"periods": [replace(score, start=start) for score in pooled]}


def published_outcome(run: Run, days: Span, pooled: Sequence[Score]) -> Outcome:
    """Read back from the tables, so that a resumed run reports the days it skipped too."""
    outcome = run.outcome(days)
    outcome.scores = list(pooled)
    for day in days:
        outcome.counts += run.published.rows(run.job, "quality", day)
        verdicts: list[Verdict] = run.published.rows(run.job, "verdicts", day)
        outcome.verdicts += dated(verdicts, day) if len(days) > 1 else verdicts
    outcome.gate_failed = blocked(outcome.verdicts)
    return outcome


def dated(verdicts: Sequence[Verdict], day: date) -> list[Verdict]:
    return [replace(verdict, evidence=f"{day}: {verdict.evidence}") for verdict in verdicts]

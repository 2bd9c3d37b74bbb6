"""What `abtest` and `interleaving` share: how far their data reaches, and how they publish."""

from collections.abc import Sequence
from datetime import date

from recevalspark.config.online import AbTest, Interleaving
from recevalspark.errors import MissingInput
from recevalspark.pipelines.context import Outcome, Run
from recevalspark.records import Check, Count, Effect, Verdict
from recevalspark.sources.days import EPOCH, Span
from recevalspark.sources.events import EventLog


def days_to_read(run: Run, settings: AbTest | Interleaving, before: int = 0) -> Span | None:
    """For skipping partitions."""
    last = min(filter(None, [run.request.day, settings.end]), default=run.calendar.today())
    return Span(settings.start, last).with_history(before) if settings.start else None


def last_day(run: Run, settings: AbTest | Interleaving, log: EventLog) -> tuple[date, date]:
    """The day to file under, and the last day that counts. Results freeze at the planned end."""
    day = run.request.day or log.last_ready_day()
    last = min(day, settings.end or day)
    require_whole(settings, log, last)
    return day, last


def require_whole(settings: AbTest | Interleaving, log: EventLog, last: date) -> None:
    log.require_rows()
    if last < (first := max(log.days[0], settings.start or EPOCH)):
        raise MissingInput(f"{log.source.name} has no whole day yet: it begins on {first}.")
    log.require_ready(Span(last, last), Span(settings.start or log.days[0], last))


def since_start(settings: AbTest | Interleaving, last: date) -> Span:
    return Span(settings.start or EPOCH, last)


def publish(
    run: Run,
    day: date,
    effects: Sequence[Effect],
    checks: Sequence[Check],
    counts: Sequence[Count],
    verdicts: Sequence[Verdict],
) -> Outcome:
    run.publish(
        {day: {"effects": effects, "audit": checks, "quality": counts, "verdicts": verdicts}}
    )
    outcome = run.outcome(day)
    outcome.effects, outcome.checks = list(effects), list(checks)
    outcome.counts, outcome.verdicts = list(counts), list(verdicts)
    return outcome

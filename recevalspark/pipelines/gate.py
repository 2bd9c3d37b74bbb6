"""`gate`: the gates' answer from the published tables, with no Spark for a local output."""

from recevalspark.config.root import Config
from recevalspark.errors import NotReady
from recevalspark.metrics.gates import blocked
from recevalspark.pipelines.context import Outcome
from recevalspark.pipelines.daily import dated
from recevalspark.records import FAIL
from recevalspark.report.advice import advice
from recevalspark.sources.days import Span
from recevalspark.store.published import Published

GATED_JOBS = ("funnel", "replay", "predictions", "offline")


def gate(config: Config, published: Published, days: Span | None, job: str | None) -> list[Outcome]:
    """For the days given, or the latest. A funnel speaks for the tiers that it ran."""
    jobs = [job] if job else [each for each in GATED_JOBS if _has_days(published, each, days)]
    if "funnel" in jobs and not job:
        jobs = [each for each in jobs if each not in config.tiers]
    if not jobs:
        raise NotReady(
            f"Nothing is published in {published.root} for {days or 'any day'}. Run the job."
        )
    return [_answer(config, published, each, days) for each in jobs]


def _has_days(published: Published, job: str, days: Span | None) -> bool:
    return any(days is None or day in days for day in published.days(job))


def _answer(config: Config, published: Published, job: str, days: Span | None) -> Outcome:
    latest = max(published.days(job), default=config.calendar.today())
    outcome = Outcome(
        job, days or Span(latest, latest), f"{published.root}/{job}".removeprefix("file:")
    )
    for day in [outcome.days.last] if job == "funnel" else outcome.days:
        if not published.is_whole(job, day):
            raise NotReady(
                f"{job} has not finished {day} in {published.root}. Run it for that day."
            )
        verdicts = published.rows(job, "verdicts", day)
        outcome.verdicts += dated(verdicts, day) if len(outcome.days) > 1 else verdicts
    if job == "funnel":
        outcome.advice = advice(outcome.verdicts)
        outcome.gate_failed = any(verdict.status == FAIL for verdict in outcome.verdicts)
    else:
        outcome.gate_failed = blocked(outcome.verdicts)
    return outcome

"""`gate`: the gates' answer from the published tables, with no Spark for a local output."""

from datetime import date

from recevalspark.config.fingerprint import public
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
    """For the days given, or the latest. A funnel speaks for its tiers unless one has run since."""
    latest = {each: day for each in GATED_JOBS if (day := _latest(published, each, days))}
    funnel_day = latest.get("funnel", date.min)
    own = [each for each, day in latest.items() if each not in config.tiers or day > funnel_day]
    if any(tier in own for tier in config.tiers):
        own = [each for each in own if each != "funnel"]
    jobs = [job] if job else own
    if not jobs:
        raise NotReady(
            f"Nothing is published in {published.root} for {days or 'any day'}. Run the job."
        )
    return [_answer(config, published, each, days) for each in jobs]


def _latest(published: Published, job: str, days: Span | None) -> date | None:
    return max((day for day in published.days(job) if days is None or day in days), default=None)


def _answer(config: Config, published: Published, job: str, days: Span | None) -> Outcome:
    latest = _latest(published, job, None) or config.calendar.today()
    outcome = Outcome(job, days or Span(latest, latest), public(published.location(job), config))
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

"""`gate`: the gates' answer from the published tables, with no Spark for a local output."""

from collections.abc import Mapping
from datetime import date

from recevalspark.config.fingerprint import public
from recevalspark.config.root import Config
from recevalspark.errors import InputError, NotReady
from recevalspark.metrics.gates import blocked
from recevalspark.pipelines.context import Outcome
from recevalspark.pipelines.daily import dated
from recevalspark.records import FAIL
from recevalspark.report.advice import advice
from recevalspark.sources.days import Span
from recevalspark.store.published import Published

GATED_JOBS = ("funnel", "replay", "predictions", "offline")


def gate(config: Config, published: Published, days: Span | None, job: str | None) -> list[Outcome]:
    """For the days given, or the latest."""
    asked = [job] if job else GATED_JOBS
    latest = {each: day for each in asked if (day := _latest(published, each, days))}
    _require_own(config, published, latest)
    jobs = [job] if job else _speaking(config, published, latest)
    if not jobs:
        raise NotReady(
            f"Nothing is published in {published.root} for {days or 'any day'}. Run the job."
        )
    return [_answer(config, published, each, days) for each in jobs]


def _speaking(config: Config, published: Published, latest: Mapping[str, date]) -> list[str]:
    """A funnel speaks for its tiers until one has a later day. One that ran again speaks too."""
    if not (funnel_day := latest.get("funnel")):
        return list(latest)
    tiers = {job: day for job, day in latest.items() if job in config.tiers}
    silent = {
        job
        for job, day in tiers.items()
        if day <= funnel_day and not published.ran_since_funnel(job, day, funnel_day)
    }
    if any(day > funnel_day for day in tiers.values()):
        silent.add("funnel")
    return [job for job in latest if job not in silent]


def _require_own(config: Config, published: Published, latest: Mapping[str, date]) -> None:
    owners = {run.name for job, day in latest.items() if (run := published.run(job, day))}
    if owners and config.name not in owners:
        raise InputError(
            f"The results in {published.root} are those of {min(owners)!r}, and this config is "
            f'{config.name!r}. Check output, or set name = "{min(owners)}" to ask about them.'
        )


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

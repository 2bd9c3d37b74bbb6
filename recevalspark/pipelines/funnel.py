"""`funnel`: take the candidates through the tiers, cheapest first, and give each a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from recevalspark.config.root import Funnel
from recevalspark.errors import InputError, MissingInput, NotReady, suggestion
from recevalspark.metrics.gates import Gate
from recevalspark.pipelines.context import Outcome, Request, Run
from recevalspark.pipelines.daily import Ledger, asked_days
from recevalspark.pipelines.logs import interactions, ready_days
from recevalspark.records import FAIL, PASS, UNDECIDED, WAITING, Verdict
from recevalspark.report.advice import advice
from recevalspark.sources.days import DAY, Span

_ONLINE = ("interleaving", "abtest")


def funnel(run: Run, run_tier: Callable[[Request], Outcome]) -> Outcome:
    config, settings = run.config, run.config.funnel or Funnel()
    baseline = str(config.ranking.baseline)
    days = _replay_days(run, settings)
    run.publisher.claim([days.last])

    outcome, alive = run.outcome(days.last), settings.candidates
    for tier in config.tiers:
        tier_days = days if tier == "replay" else Span(days.last, days.last)
        only = None if alive is None else [baseline, *alive]
        request = replace(run.request, job=tier, days=tier_days, is_backfill=True, only_models=only)
        verdicts = _judge(run, request, run_tier, outcome, baseline, alive)
        outcome.verdicts += verdicts
        alive = [verdict.model for verdict in verdicts if verdict.status != FAIL]
        if not alive:
            break

    run.publish({days.last: {"verdicts": outcome.verdicts}})
    outcome.advice = advice(outcome.verdicts)
    outcome.gate_failed = any(verdict.status == FAIL for verdict in outcome.verdicts)
    return outcome


def _replay_days(run: Run, settings: Funnel) -> Span:
    """The days that replay covers. Every tier is filed under the last of them."""
    config = run.config

    def ending(last: date) -> Span:
        return Span(last, last).with_history(settings.replay_days - 1)

    asked = asked_days(run, config.replay) if config.replay else run.request.days
    if asked:
        return ending(asked.last) if run.request.days and not run.request.is_backfill else asked
    if config.interactions and (config.replay or (config.split and config.split.method == "time")):
        opener = interactions(run, config.interactions, "interactions", needs_time=True)
        return ending(
            ready_days(run, config.interactions, opener, lambda d: Span(d, d), None, 0)[1].last
        )
    return ending(run.calendar.today() - DAY)


def _judge(
    run: Run,
    request: Request,
    run_tier: Callable[[Request], Outcome],
    outcome: Outcome,
    baseline: str,
    candidates: Sequence[str] | None,
) -> list[Verdict]:
    """One verdict for each candidate. Without a list of them, the tier's models are."""
    tier = request.job
    try:
        result = run_tier(request)
    except (MissingInput, NotReady) as error:
        if tier not in _ONLINE:
            raise
        names = candidates or [name for name in run.config.models if name != baseline]
        return [Verdict(tier, name, WAITING, str(error)) for name in names]
    outcome.tiers.append(result)

    findings = result.verdicts if tier in _ONLINE else _gated(run, result)
    known = [score.model for score in result.scores] or [verdict.model for verdict in findings]
    for name in candidates or ():
        if tier not in _ONLINE and name not in known:
            hint = suggestion(name, run.config.models)
            raise InputError(f"funnel.candidates: {name!r} is not a model. {hint}")
    # A gate on an input, such as the rows read, speaks for every candidate.
    return [
        _combined(tier, name, [v for v in findings if v.model == name or v.model not in known])
        for name in candidates or dict.fromkeys(known)
        if name != baseline
    ]


def _gated(run: Run, result: Outcome) -> list[Verdict]:
    """The gates, on the tier's pooled scores. With none on a metric, the first must not lose."""
    ranking = run.config.ranking
    ledger = Ledger(run.published, result.job, run.config.gates, ranking.parsed, ranking.baseline)
    first = result.days.first if result.job == "replay" else result.days.last
    evidence = ledger.evidence(first, result.scores, result.counts)
    scored = {score.model for score in result.scores} | {count.subject for count in result.counts}
    left_out = {*result.left_out, *run.config.models}
    gates = []
    for gate in run.config.gates:
        names = [n for n in gate.models or () if n in scored or (gate.metric and n not in left_out)]
        if names or not gate.models:
            gates.append(gate.model_copy(update={"models": names}))
    if not evidence.judge([gate for gate in gates if gate.metric]):
        gates += [Gate(metric=m.label, max_loss=0) for m in ranking.parsed if m.family.good][:1]
    return evidence.judge(gates)


def _combined(tier: str, model: str, findings: Sequence[Verdict]) -> Verdict:
    for status in (FAIL, UNDECIDED, PASS, WAITING):
        if evidence := [finding.evidence for finding in findings if finding.status == status]:
            return Verdict(tier, model, status, "; ".join(evidence))
    if tier in _ONLINE:
        return Verdict(tier, model, WAITING, "no traffic yet: it is not in this experiment")
    return Verdict(tier, model, UNDECIDED, "no gate covers it")

"""What to do next, from the funnel's verdicts."""

from collections.abc import Sequence

from recevalspark.records import FAIL, PASS, WAITING, Verdict

_SHIP, _WAIT, _DROP = range(3)


def advice(verdicts: Sequence[Verdict]) -> list[str]:
    """A sentence for each candidate, the best news first."""
    models = dict.fromkeys(verdict.model for verdict in verdicts)
    steps = sorted(_step(model, [v for v in verdicts if v.model == model]) for model in models)
    none_left = bool(steps) and steps[0][0] == _DROP
    return ["Keep the baseline: no candidate is left."] * none_left + [text for _, text in steps]


def _step(model: str, verdicts: Sequence[Verdict]) -> tuple[int, str]:
    last = verdicts[-1]
    if last.status == FAIL:
        return _DROP, f"Drop {model}: it failed {last.tier}."
    for verdict in verdicts:
        if verdict.status == WAITING:
            return _WAIT, f"Keep {model}: {verdict.tier} is waiting for its traffic or history."
        if verdict.status != PASS:
            return _WAIT, f"Keep {model} for now: {verdict.tier} is undecided. Read its evidence."
    if last.tier == "abtest":
        return _SHIP, f"Ship {model}: it passed every tier."
    return _SHIP, f"Promote {model}: it passed every configured tier, up to {last.tier}."

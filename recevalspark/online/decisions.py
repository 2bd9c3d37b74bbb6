"""From an experiment's effects and health to a verdict on each candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from recevalspark.records import EVERYBODY, FAIL, PASS, UNDECIDED, WAITING, Check, Effect, Verdict

type _Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Rules:
    tier: str
    primary: str
    alpha: float
    min_users: int
    fixed_horizon: bool
    """Whether this is the one planned look. Otherwise the always-valid results decide."""
    signs: Mapping[str, int] = field(default_factory=dict)
    """-1 for the metrics where lower is better."""
    tolerated_losses: Mapping[str, float] = field(default_factory=dict)

    def verdicts(self, effects: Sequence[Effect], checks: Sequence[Check]) -> list[Verdict]:
        overall = {(e.arm, e.metric): e for e in effects if e.segment == EVERYBODY}
        arms = dict.fromkeys(arm for arm, _ in overall)
        if failed := [f"{c.check}: {c.detail}" for c in checks if not c.passed]:
            evidence = f"no verdict, because the experiment is unhealthy ({'; '.join(failed)})"
            return [Verdict(self.tier, arm, UNDECIDED, evidence) for arm in arms]
        return [self._verdict(arm, overall) for arm in arms]

    def _verdict(self, arm: str, effects: Mapping[tuple[str, str], Effect]) -> Verdict:
        primary = effects[arm, self.primary]
        users = min(primary.n, primary.control_n)
        if not users:
            return Verdict(self.tier, arm, WAITING, f"no user counts towards {self.primary} yet")
        if users < self.min_users:
            evidence = (
                f"{self._shown(primary)}, from {users:,} users; min_users is {self.min_users:,}"
            )
            return Verdict(self.tier, arm, UNDECIDED, evidence)
        findings = [self._primary(primary)]
        findings += [self._guardrail(effects[arm, m], x) for m, x in self.tolerated_losses.items()]
        statuses = {status for status, _ in findings}
        status = next(each for each in (FAIL, UNDECIDED, PASS) if each in statuses)
        return Verdict(self.tier, arm, status, "; ".join(evidence for _, evidence in findings))

    def _primary(self, effect: Effect) -> tuple[str, str]:
        p = effect.p_adjusted if self.fixed_horizon else effect.seq_p_adjusted
        if p is None or effect.diff is None:
            return UNDECIDED, self._shown(effect)
        kind = "fixed-horizon" if self.fixed_horizon else "always-valid"
        evidence = f"{self._shown(effect)}, {kind} p = {p:.2g}"
        if p >= self.alpha:
            return UNDECIDED, evidence
        return PASS if effect.diff * self.signs.get(effect.metric, 1) > 0 else FAIL, evidence

    def _guardrail(self, effect: Effect, tolerated: float) -> tuple[str, str]:
        evidence = f"guardrail {self._shown(effect)}, tolerated loss {tolerated:.1%}"
        changes, limit = self._lifts(effect), tolerated
        if not changes:
            # The control is too near 0 for a lift, as with rare crashes.
            changes = self._deciding(
                (effect.ci_low, effect.ci_high), (effect.seq_low, effect.seq_high)
            )
            limit = tolerated * abs(effect.control_value or 0)
        if not changes or min(effect.n, effect.control_n) < self.min_users:
            return UNDECIDED, evidence
        worst, best = sorted(change * self.signs.get(effect.metric, 1) for change in changes)
        return PASS if worst > -limit else FAIL if best < -limit else UNDECIDED, evidence

    def _lifts(self, effect: Effect) -> list[float]:
        return self._deciding(
            (effect.lift_low, effect.lift_high), (effect.seq_lift_low, effect.seq_lift_high)
        )

    def _deciding(self, fixed: _Bounds, sequential: _Bounds) -> list[float]:
        bounds = fixed if self.fixed_horizon else sequential
        return [bound for bound in bounds if bound is not None]

    def _shown(self, effect: Effect) -> str:
        if effect.value is None or effect.control_value is None:
            return f"{effect.metric} is undefined"
        text = f"{effect.metric} {effect.value:.4g} against {effect.control_value:.4g}"
        if lifts := self._lifts(effect):
            text += f" ({lifts[0]:+.1%} to {lifts[1]:+.1%})"
        return text

"""Gates: rules that a model's scores and counts must meet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

from pydantic import Field, model_validator

from recevalspark.metrics.seen import SEEN_CHECKS
from recevalspark.metrics.summaries import LIST_CHECKS
from recevalspark.records import EVERYBODY, FAIL, PASS, UNDECIDED, WAITING, Count, Score, Verdict
from recevalspark.spec import Spec

type Finding = tuple[str, str]

_OF_LISTS = (
    *LIST_CHECKS,
    *SEEN_CHECKS,
    "bad_scores",
    "train_rows_filtered",
    "train_rows_read",
    "train_rows_left_out",
)


class Gate(Spec):
    """`max_loss` and `max_fall` are shares: 0.02 tolerates a result that is 2% worse."""

    metric: str | None = None
    check: str | None = None
    min: float | None = None
    max: float | None = None
    max_loss: float | None = Field(default=None, ge=0, lt=1)
    max_fall: float | None = Field(default=None, ge=0, lt=1)
    trailing_days: int = Field(default=7, ge=1, le=366)
    min_n: int = Field(default=30, ge=1)
    segment: str = EVERYBODY
    models: list[str] | None = None
    tiers: list[Literal["offline", "replay", "predictions"]] | None = None

    @model_validator(mode="after")
    def _has_a_subject_and_a_rule(self) -> Self:
        if (self.metric is None) == (self.check is None):
            raise ValueError("give either a metric or a quality check")
        relative = self.max_loss is not None or self.max_fall is not None
        if self.min is None and self.max is None and not relative:
            raise ValueError("give a rule: min, max, max_loss or max_fall")
        if self.check and relative:
            raise ValueError("a quality check takes only min and max")
        return self


@dataclass(frozen=True)
class Evidence:
    tier: str
    scores: Sequence[Score]
    counts: Sequence[Count]
    earlier: Sequence[Sequence[Score]]
    """The scores of the days before, latest first."""
    signs: Mapping[str, int]
    """The good direction of each metric of this tier."""
    baseline: str | None

    def judge(self, gates: Sequence[Gate]) -> list[Verdict]:
        """A verdict for each rule and each model or input that it covers."""
        verdicts = []
        for gate in gates:
            if self._covers(gate):
                found = self._counted(gate) if gate.check else self._measured(gate)
                verdicts += [Verdict(self.tier, subject, *finding) for subject, finding in found]
        return verdicts

    def _covers(self, gate: Gate) -> bool:
        """Unless a gate names its tiers, it covers those that can give what it looks at."""
        if gate.tiers:
            return self.tier in gate.tiers
        if gate.metric:
            return gate.metric in self.signs
        return gate.check not in (_OF_LISTS if self.tier == "predictions" else ["rows_scored"])

    def _counted(self, gate: Gate) -> Iterator[tuple[str, Finding]]:
        counts = [count for count in self.counts if count.check == gate.check]
        for subject in gate.models or dict.fromkeys(c.subject for c in counts) or ["quality"]:
            values = [count.count for count in counts if count.subject == subject]
            if not values:
                yield subject, (FAIL, f"{gate.check} is missing from the quality table")
                continue
            for finding in _bounds(gate, str(gate.check), min(values), max(values)):
                yield subject, finding

    def _measured(self, gate: Gate) -> Iterator[tuple[str, Finding]]:
        name = gate.metric if gate.segment == EVERYBODY else f"{gate.metric} in {gate.segment}"
        only_compares = gate.min is None and gate.max is None and gate.max_fall is None
        for model in gate.models or dict.fromkeys(score.model for score in self.scores):
            score = _find(self.scores, gate, model)
            if model == self.baseline and only_compares:
                continue
            if score is None or score.value is None:
                yield model, (FAIL, f"{name} is missing or null")
            elif score.n < gate.min_n:
                yield model, (UNDECIDED, f"{name} has n = {score.n:,}; min_n is {gate.min_n:,}")
            else:
                findings = _bounds(gate, str(name), score.value, score.value)
                if gate.max_loss is not None and model != self.baseline:
                    findings.append(self._against_baseline(score, f"{name}", gate.max_loss))
                if gate.max_fall is not None:
                    findings.append(self._against_earlier(score, f"{name}", gate))
                yield from ((model, finding) for finding in findings)

    def _against_baseline(self, score: Score, name: str, margin: float) -> Finding:
        if score.diff is None or score.baseline_value is None:
            return FAIL, f"{name} cannot be compared: the baseline has no value for the same days"
        bounds = _interval(score.diff, score.diff_low, score.diff_high)
        evidence = (
            f"{name} {score.value:.4g} against {score.baseline_value:.4g} for {score.baseline} "
            f"({bounds[0]:+.4f} to {bounds[1]:+.4f}); max_loss is {margin:.1%}"
        )
        return self._status(score, bounds, margin * abs(score.baseline_value)), evidence

    def _against_earlier(self, score: Score, name: str, gate: Gate) -> Finding:
        days = (_find(day, gate, score.model) for day in self.earlier[: gate.trailing_days])
        values = [day.value for day in days if day and day.value is not None]
        if not values:
            return WAITING, f"{name} has no earlier day to be compared with"
        assert score.value is not None and gate.max_fall is not None
        usual = fmean(values)
        changes = [bound - usual for bound in _interval(score.value, score.ci_low, score.ci_high)]
        evidence = (
            f"{name} {score.value:.4g} against {usual:.4g} over {len(values)} earlier days; "
            f"max_fall is {gate.max_fall:.1%}"
        )
        return self._status(score, changes, gate.max_fall * abs(usual)), evidence

    def _status(self, score: Score, changes: Sequence[float], tolerated: float) -> str:
        """A change fails when even the better end of its interval is worse than tolerated."""
        best = max(change * self.signs[score.metric] for change in changes)
        return FAIL if best < -tolerated else PASS


def blocked(verdicts: Sequence[Verdict]) -> bool:
    """Whether gates stop a pipeline. Too small an n stops it too: no evidence is not a pass."""
    return any(verdict.status in (FAIL, UNDECIDED) for verdict in verdicts)


def _find(scores: Sequence[Score], gate: Gate, model: str) -> Score | None:
    key = (model, gate.segment, gate.metric)
    return next((s for s in scores if (s.model, s.segment, s.metric) == key), None)


def _interval(value: float, low: float | None, high: float | None) -> tuple[float, float]:
    return (value, value) if low is None or high is None else (low, high)


def _bounds(gate: Gate, name: str, lowest: float, highest: float) -> list[Finding]:
    findings = []
    if gate.min is not None:
        status = PASS if lowest >= gate.min else FAIL
        findings.append((status, f"{name} is {lowest:,.6g}; min is {gate.min:,.6g}"))
    if gate.max is not None:
        status = PASS if highest <= gate.max else FAIL
        findings.append((status, f"{name} is {highest:,.6g}; max is {gate.max:,.6g}"))
    return findings

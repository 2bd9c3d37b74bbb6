"""The whole file, and the rules that span its sections."""

from collections.abc import Iterator
from datetime import time
from typing import Self

from pydantic import Field, field_validator, model_validator

from recevalspark import limits
from recevalspark.config.models import Model, SnapshotModel
from recevalspark.config.offline import Interactions, Predictions, Ranking, Replay, Split
from recevalspark.config.online import AbTest, Experiment, Interleaving
from recevalspark.errors import InputError, suggestion
from recevalspark.metrics.gates import Gate
from recevalspark.serving.layers import Layer, layers_of
from recevalspark.sources.days import Calendar
from recevalspark.sources.spec import Source
from recevalspark.spec import Spec, Zone

TIERS = ("offline", "replay", "interleaving", "abtest")


class Funnel(Spec):
    candidates: list[str] | None = Field(default=None, min_length=1)
    """By default, every model but the baseline."""
    replay_days: int = Field(default=7, ge=1, le=limits.DAYS)


class Config(Spec):
    output: str = Field(min_length=1)
    name: str = Field(min_length=1)
    timezone: Zone = "UTC"
    day_starts_at: time = time(0)
    interactions: Interactions | None = None
    users: Source | None = None
    items: Source | None = None
    split: Split | None = None
    replay: Replay | None = None
    ranking: Ranking = Field(default_factory=Ranking)
    models: dict[str, Model] = Field(default={}, max_length=limits.MODELS)
    predictions: Predictions | None = None
    layers: dict[str, dict[str, Experiment]] = {}
    interleaving: Interleaving | None = None
    abtest: AbTest | None = None
    gates: list[Gate] = []
    funnel: Funnel | None = None

    @field_validator("day_starts_at")
    @classmethod
    def _is_a_wall_clock_time(cls, start: time) -> time:
        if start.tzinfo:
            raise ValueError('write a time with no zone, such as "03:00", and set timezone')
        return start

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.day_starts_at)

    @property
    def experiment_layers(self) -> list[Layer]:
        return layers_of(self.model_dump(include={"layers"})["layers"])

    @property
    def tiers(self) -> list[str]:
        sections = (self.split, self.replay, self.interleaving, self.abtest)
        return [tier for tier, section in zip(TIERS, sections, strict=True) if section]

    @property
    def arm_weights(self) -> dict[str, float]:
        assert self.abtest
        declared = [
            experiment.shares
            for layer in self.experiment_layers
            for experiment in layer.experiments
            if self.abtest.experiment in (experiment.name, layer.arm_salt(experiment))
        ]
        if not self.abtest.arms and len(declared) != 1:
            raise InputError(
                "abtest: give the planned weights, as in arms = { control = 1, new = 1 }, or set "
                "experiment to one experiment under [layers]."
            )
        return self.abtest.arms or declared[0]

    def control(self, section: AbTest | Interleaving) -> str:
        return section.control or self.ranking.baseline or "control"

    def missing_for(self, job: str) -> list[str]:
        """What a job needs that the file does not have."""
        is_given = job != "replay" and self.split and self.split.method == "given"
        log = {"[interactions]": self.interactions or is_given}
        needs: dict[str, dict[str, object]] = {
            "split": {**log, "[split]": self.split},
            "offline": {**log, "[split]": self.split, "[models.NAME]": self.models},
            "replay": {**log, "[models.NAME]": self.models},
            "predictions": {"[predictions]": self.predictions},
            "assign": {"[layers]": self.layers, "[users]": self.users or self.interactions},
            "interleaving": {"[interleaving]": self.interleaving},
            "abtest": {"[abtest]": self.abtest},
            "funnel": {"ranking.baseline": self.ranking.baseline, "a tier": self.tiers},
        }
        missing = [what for what, found in needs[job].items() if not found]
        if job == "funnel":
            missing += [*self.missing_for(tier) for tier in self.tiers]
        return list(dict.fromkeys(missing))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_ranking()
        self._check_gates()
        sections = (self.ranking, self.predictions, self.abtest)
        segments = [*section.segments for section in sections if section]
        for section, source in _sources(self, ""):
            source.check_columns(section, [*self.ranking.by, *segments])
        self.experiment_layers  # noqa: B018  (building them finds overlaps)
        if self.abtest and (control := self.control(self.abtest)) not in self.arm_weights:
            hint = suggestion(control, self.arm_weights)
            raise ValueError(f"abtest.control: {control!r} is not an arm. {hint}")
        return self

    def _check_ranking(self) -> None:
        ranking, logged = self.ranking, [isinstance(m, SnapshotModel) for m in self.models.values()]
        # Snapshots may hold more models, in a column that only a run can read.
        if self.models and not any(logged) and ranking.baseline not in (None, *self.models):
            hint = suggestion(str(ranking.baseline), self.models)
            raise ValueError(f"ranking.baseline: {ranking.baseline!r} is not a model. {hint}")
        if ranking.unit == "request_id" and not all(logged):
            raise ValueError('ranking.unit = "request_id" scores logged lists: use only snapshots')
        for metric in ranking.parsed:
            if metric.needs("categories") and not self.items:
                raise ValueError(f"{metric.label} needs [items] with item_id and categories")
            if metric.needs("baseline") and not ranking.baseline:
                raise ValueError(f"{metric.label} needs ranking.baseline")

    def _check_gates(self) -> None:
        scored = [self.ranking, *filter(None, [self.predictions])]
        metrics = {metric.label: metric for section in scored for metric in section.parsed}  # type: ignore[attr-defined]
        baselines = {label: section.baseline for section in scored for label in section.metrics}  # type: ignore[attr-defined]
        for gate in self.gates:
            if gate.metric is None:
                continue
            if gate.metric not in metrics:
                hint = suggestion(gate.metric, metrics)
                raise ValueError(f"gates: {gate.metric!r} is not among the metrics. {hint}")
            relative = gate.max_loss is not None or gate.max_fall is not None
            if relative and not metrics[gate.metric].family.good:
                raise ValueError(f"gates: {gate.metric} has no good direction. Use min and max.")
            if gate.max_loss is not None and not baselines[gate.metric]:
                raise ValueError(f"gates: max_loss on {gate.metric} needs a baseline")


def _sources(value: object, place: str) -> Iterator[tuple[str, Source]]:
    if isinstance(value, Source):
        yield place, value
    elif isinstance(value, Spec | dict):
        for key, inner in dict(value).items():
            yield from _sources(inner, f"{place}.{key}".lstrip("."))

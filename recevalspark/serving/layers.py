"""Which arm of which experiment a user is in. The same answer in every process, for ever."""

import tomllib
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from recevalspark.errors import InputError

BUCKETS = 10_000
HEX_DIGITS = 15


def bucket(salt: str, unit: str | int) -> int:
    """SHA-256 of the UTF-8 text `salt:unit`: its first 15 hex digits, modulo 10,000."""
    if not (isinstance(unit, str) or hasattr(unit, "__index__")) or isinstance(unit, bool):
        raise InputError(f"A unit must be text or an integer, not {unit!r}.")
    return int(sha256(f"{salt}:{unit}".encode()).hexdigest()[:HEX_DIGITS], 16) % BUCKETS


class Assignment(NamedTuple):
    experiment: str
    arm: str


@dataclass(frozen=True)
class Experiment:
    name: str
    buckets: tuple[int, int]
    """From the first bucket up to, but not including, the second."""
    arms: Mapping[str, float]
    """Weights. Their order matters: it says which arm owns which buckets."""

    def __post_init__(self) -> None:
        if not 0 <= self.buckets[0] < self.buckets[1] <= BUCKETS:
            raise InputError(
                f"Experiment {self.name}: buckets must be [from, to] with "
                f"0 <= from < to <= {BUCKETS}, not {list(self.buckets)}."
            )
        if not self.arms or min(self.arms.values()) <= 0 or min(self.shares.values()) == 0:
            raise InputError(
                f"Experiment {self.name}: each arm needs a weight of at least 1 in {BUCKETS}."
            )

    @cached_property
    def arm_ends(self) -> list[int]:
        """The bucket of the second hash at which each arm ends."""
        sums = list(accumulate(self.arms.values()))
        return [int(BUCKETS * weight / sums[-1] + 0.5) for weight in sums]

    @property
    def shares(self) -> dict[str, float]:
        spans = pairwise([0, *self.arm_ends])
        return {arm: (end - at) / BUCKETS for arm, (at, end) in zip(self.arms, spans, strict=True)}


@dataclass(frozen=True)
class Layer:
    """Experiments that must not share a user. Its name is its salt."""

    name: str
    experiments: Sequence[Experiment]

    def __post_init__(self) -> None:
        for one, other in pairwise(sorted(self.experiments, key=lambda each: each.buckets)):
            if other.buckets[0] < one.buckets[1]:
                raise InputError(
                    f"Layer {self.name}: the buckets of {one.name} {list(one.buckets)} and "
                    f"{other.name} {list(other.buckets)} overlap. Move one, or use another layer."
                )

    def arm_salt(self, experiment: Experiment) -> str:
        return f"{self.name}/{experiment.name}"

    def assign(self, unit: str | int) -> Assignment | None:
        place = bucket(self.name, unit)
        for experiment in self.experiments:
            if experiment.buckets[0] <= place < experiment.buckets[1]:
                index = bisect_right(experiment.arm_ends, bucket(self.arm_salt(experiment), unit))
                return Assignment(experiment.name, list(experiment.arms)[index])
        return None


def assign(layers: Iterable[Layer], unit: str | int) -> dict[str, Assignment]:
    """The unit's experiment and arm in each layer where it has one."""
    return {layer.name: found for layer in layers if (found := layer.assign(unit))}


def layers_of(table: Mapping[str, Mapping[str, Mapping[str, object]]]) -> list[Layer]:
    """Layers from the `[layers.LAYER.EXPERIMENT]` tables of a config."""
    return [
        Layer(name, [Experiment(key, **spec) for key, spec in experiments.items()])  # type: ignore[arg-type]
        for name, experiments in table.items()
    ]


def load_layers(config: str | PathLike[str]) -> list[Layer]:
    """The layers of a config file, read without pydantic."""
    table = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
    if "layers" not in table:
        raise InputError(f"{config} declares no [layers.LAYER.EXPERIMENT] table.")
    return layers_of(table["layers"])

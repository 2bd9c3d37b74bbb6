"""One spelling of each metric, in config, in Python and in the tables."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from recevalspark import limits
from recevalspark.errors import InputError, suggestion


@dataclass(frozen=True)
class Family[Formula: Callable[..., Any]]:
    """A formula, with what it needs."""

    name: str
    formula: Formula
    needs: frozenset[str] = frozenset()
    good: int = 1
    """1 where higher is better, -1 where lower is, 0 where neither is."""


@dataclass(frozen=True)
class Metric:
    family: Family[Any]
    k: int | None = None

    @property
    def label(self) -> str:
        return self.family.name if self.k is None else f"{self.family.name}@{self.k}"

    @property
    def column(self) -> str:
        return self.label.replace("@", "_at_")

    def needs(self, what: str) -> bool:
        return what in self.family.needs


class Registry(dict[str, Family[Any]]):
    def define[Formula: Callable[..., Any]](
        self, name: str, *needs: str, good: int = 1
    ) -> Callable[[Formula], Formula]:
        """A decorator that makes a formula known by name."""

        def register(formula: Formula) -> Formula:
            self[name] = Family(name, formula, frozenset(needs), good)
            return formula

        return register


def parse(
    labels: str | Iterable[str],
    with_k: Mapping[str, Family[Any]],
    plain: Mapping[str, Family[Any]] | None = None,
) -> list[Metric]:
    """Metrics for these labels. `precision@5` is looked up in `with_k`, `precision` in `plain`."""
    metrics = {}
    for label in [labels] if isinstance(labels, str) else labels:
        metric = _parse_one(label, with_k, plain or {})
        metrics[metric.label] = metric
    if not metrics:
        raise InputError("Name at least one metric, such as ndcg@10.")
    return list(metrics.values())


def _parse_one(
    label: str, with_k: Mapping[str, Family[Any]], plain: Mapping[str, Family[Any]]
) -> Metric:
    name, at, cutoff = (part.strip() for part in label.lower().partition("@"))
    if not at and name in plain:
        return Metric(plain[name])
    if name not in with_k:
        known = [*with_k] if at else [*plain, *with_k]
        raise InputError(f"{label!r} is not a metric. {suggestion(name, known)}")
    if not at:
        if "k" in with_k[name].needs:
            raise InputError(f"{label!r} needs a cut-off, as in {name}@10.")
        return Metric(with_k[name])
    if not re.fullmatch(r"[0-9]+", cutoff) or int(cutoff) < 1:
        raise InputError(f"{label!r}: k must be a whole number from 1 up, as in {name}@10.")
    limits.check(f"The cut-off of {label}", int(cutoff), limits.CUTOFF, "Use a smaller k.")
    return Metric(with_k[name], int(cutoff))

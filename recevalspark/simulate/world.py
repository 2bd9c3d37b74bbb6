"""A shop whose users' true likes are known, and models that see them more or less clearly."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]

_TASTES = 8
_TASTE_STRENGTH = 2.5
_DRIFT = 0.25


@dataclass(frozen=True)
class World:
    """Each user has a taste and each item a category, and every item's popularity drifts daily."""

    users: int = 6000
    items: int = 300
    days: int = 28
    seed: int = 0
    first_day: date = date(2026, 3, 1)
    blur: Mapping[str, float] = field(
        default_factory=lambda: {"production": 1.2, "two_tower": 0.6, "lite": 2.2}
    )
    """The noise in each model's view of the truth. The least blurred is truly best."""

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    @cached_property
    def categories(self) -> Ints:
        return self.random(1).integers(_TASTES, size=self.items)

    @cached_property
    def tastes(self) -> Ints:
        return self.random(2).integers(_TASTES, size=self.users)

    @cached_property
    def activity(self) -> Floats:
        """Each user's chance of a visit on any day. The same users keep returning."""
        return self.random(3).beta(2, 4, size=self.users)

    @cached_property
    def _popularity(self) -> Floats:
        steps = self.random(4).normal(0, _DRIFT, (self.days + 1, self.items))
        steps[0] = self.random(5).normal(0, 1, self.items)
        return steps.cumsum(axis=0)

    def visitors(self, day: int) -> Ints:
        return np.flatnonzero(self.random(6, day).random(self.users) < self.activity)

    def appeal(self, day: int, users: Ints) -> Floats:
        """How much each of these users likes each item, as log-odds up to a constant."""
        suits = self.tastes[users, None] == self.categories
        appeal: Floats = self._popularity[day] + _TASTE_STRENGTH * suits
        return appeal

    def choices(self, day: int, users: Ints, count: int) -> Ints:
        """What the users pick unprompted: a draw without replacement, by appeal."""
        luck = self.random(7, day).gumbel(size=(len(users), self.items))
        return np.argsort(-(self.appeal(day, users) + luck))[:, :count]

    def beliefs(self, model: str, day: int, users: Ints) -> Floats:
        noise = self.random(8, day, list(self.blur).index(model)).normal(
            size=(len(users), self.items)
        )
        return self.appeal(day, users) + self.blur[model] * noise

    def lists(self, model: str, day: int, users: Ints, length: int = 10) -> Ints:
        return np.argsort(-self.beliefs(model, day, users))[:, :length]

    def click_chances(self, day: int, users: Ints, shown: Ints) -> Floats:
        """Position-biased: slot r is looked at with chance 1 / r, then clicked by its appeal."""
        appeal = np.take_along_axis(self.appeal(day, users), shown, axis=1)
        chances: Floats = attraction(appeal) / np.arange(1, shown.shape[1] + 1)
        return chances


def attraction(appeal: Floats) -> Floats:
    """The chance of a click on an item that is looked at."""
    chance: Floats = 1 / (1 + np.exp(5.0 - appeal))
    return chance

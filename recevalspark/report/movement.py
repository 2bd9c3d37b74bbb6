"""Why a mean over users moved between two periods.

The mean is the share of users with a list, times the sum over segments of each one's share of
those users times its own mean. Each factor's change is weighed at the midpoint of the others, so
the three parts add up to the whole change.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from recevalspark.records import Score


@dataclass(frozen=True)
class Movement:
    before: float
    after: float
    unserved: float
    mix: float
    within: float


class _Period:
    def __init__(self, scores: Iterable[Score]) -> None:
        self.users = 0
        self.served: dict[str, int] = defaultdict(int)
        self.totals: dict[str, float] = defaultdict(float)
        for score in scores:
            self.users += score.n
            self.served[score.segment] += score.n - (score.n_unserved or 0)
            self.totals[score.segment] += (score.value or 0.0) * score.n
        self.all_served, self.total = sum(self.served.values()), sum(self.totals.values())

    def share(self, segment: str) -> float | None:
        return self.served[segment] / self.all_served if self.all_served else None

    def mean(self, segment: str) -> float | None:
        return self.totals[segment] / self.served[segment] if self.served[segment] else None


def _ends(before: float | None, after: float | None) -> tuple[float, float]:
    """The midpoint and the change. What one period lacks is taken not to have changed."""
    first = before if before is not None else after or 0.0
    last = after if after is not None else first
    return (first + last) / 2, last - first


def movement(before: Iterable[Score], after: Iterable[Score]) -> Movement | None:
    """The scores are of one model and metric, over segments that do not overlap."""
    old, new = _Period(before), _Period(after)
    if not (old.users and new.users):
        return None
    reach, reach_change = _ends(old.all_served / old.users, new.all_served / new.users)
    quality, _ = _ends(*(p.total / p.all_served if p.all_served else None for p in (old, new)))
    mix = within = 0.0
    for segment in {*old.served, *new.served}:
        share, share_change = _ends(old.share(segment), new.share(segment))
        mean, mean_change = _ends(old.mean(segment), new.mean(segment))
        mix += share_change * mean
        within += share * mean_change
    ends = old.total / old.users, new.total / new.users
    return Movement(*ends, reach_change * quality, reach * mix, reach * within)

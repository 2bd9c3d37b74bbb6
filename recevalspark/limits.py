"""Bounds far above real use. Past them a run is refused, since the cause is usually a typo."""

from recevalspark.errors import InputError

CUTOFF = 10_000
RANK = 1_000_000
DAYS = 1_100
FOLDS = 200
MODELS = 100
SEGMENT_VALUES = 1_000
CURVE_POINTS = 10_000
DAYS_BEFORE_LOG = 31


def check(what: str, count: int, limit: int, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,} is over the limit of {limit:,}. {remedy}")

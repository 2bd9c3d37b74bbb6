"""Segments: everybody, and everybody with one value of one column."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark import limits
from recevalspark.errors import InputError
from recevalspark.frames import col, present, quoted, require
from recevalspark.records import EVERYBODY
from recevalspark.sources.days import event_order

NO_VALUE = "(none)"
GROUPS = ("fold", "model", "segment")
"""What a score is given for. Rows without folds lack the first."""

_TAKEN = """
    user_id item_id request_id day fold model segment run_id items rank score label weight arm
    relevance timestamp count length position grade grades n_relevant list_length first_hit nth
    gains positions seen repeats fault term source total k range
""".split()


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if name.lower() in _TAKEN:
            raise InputError(
                f"{name!r} is a reserved name and cannot be a segment or a `by` key. "
                f'Give it another name, as in columns.user_{name} = "{name}".'
            )


def as_text(frame: DataFrame, names: Sequence[str], what: str) -> DataFrame:
    """Segment values are text, and a missing one is a value too."""
    require(frame, names, what)
    texts = {name: F.coalesce(col(name).cast("string"), F.lit(NO_VALUE)) for name in names}
    return frame.withColumns(texts) if texts else frame


def check_sizes(frame: DataFrame, names: Sequence[str]) -> None:
    if names:
        sizes = frame.agg(*(F.approx_count_distinct(col(name)) for name in names)).collect()[0]
        for name, size in zip(names, sizes, strict=True):
            remedy = "Group its values into fewer with an SQL expression under `columns`."
            limits.check(f"Values of {name} (estimated)", size, limits.SEGMENT_VALUES, remedy)


def in_segments(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """A copy of each row for each segment that it is in."""
    labels = [F.concat(F.lit(f"{name}="), col(name)) for name in names]
    everybody = F.lit(EVERYBODY)
    return frame.withColumn(
        "segment", F.explode(F.array(everybody, *labels)) if names else everybody
    )


def group_keys(
    rows: DataFrame, models: Sequence[str], segments: Sequence[str]
) -> tuple[list[str], list[Column]]:
    """The groups that may vary, and the others' values. Spark would hash those on every row."""
    fixed = {"model": models[0]} if len(models) == 1 else {}
    fixed |= {} if segments else {"segment": EVERYBODY}
    keys = [name for name in present(rows, GROUPS) if name not in fixed]
    return keys, [F.lit(value).alias(name) for name, value in fixed.items()]


def first_values(events: DataFrame, keys: Sequence[str], names: Sequence[str]) -> DataFrame:
    """Each user's segment values at their first event, so that no user is in two."""
    first = F.min(F.struct(event_order(events).alias("_time"), *quoted(names)))
    return events.groupBy(quoted(keys)).agg(*(first[name].alias(name) for name in names))

"""Each user's best rows by a bounded heap, which is much quicker than sorting them all.

The heap breaks ties by chance. Ties inside the cut are put in order afterwards. A few spare
entries show whose ties run past it, and those users have to be sorted after all.
"""

import sys
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import has, is_dear, quoted, spark_version, types
from recevalspark.sources.ids import tie_keys

UNSETTLED = -1
"""The `fault` of a user whose list the heap could not decide."""

_SPARE = 2
_SAMPLE, _FEW_TIES = 1000, 10
_SHORT_RUN, _SHORT_LIST = 7, 500
"""In rows: a list's share of the sample below which it counts as scattered."""


@dataclass(frozen=True)
class Layout:
    """What the first rows of scored lists show. It picks a plan, and cannot change a value."""

    suits_heap: bool = False
    """One unsettled user costs a second read, so reading must be cheap and ties rare."""
    is_scattered: bool = False
    """Whether a list's rows lie apart, as they do in files written after a join on the item."""

    @classmethod
    def of(cls, lists: DataFrame, keys: list[str], meets_join: bool) -> Layout:
        """A join on the item is yet to come where `meets_join`. It scatters a short list."""
        if spark_version(lists.sparkSession) < (4, 2) or not has(lists, "score") or is_dear(lists):
            return cls()
        owner = f"xxhash64({', '.join(quoted(keys))})"
        sample = lists.selectExpr("nanvl(double(score), NULL)", owner).take(_SAMPLE)
        scores, owners = {score for score, _ in sample}, {key for _, key in sample}
        is_scattered = len(owners) * (_SHORT_LIST if meets_join else _SHORT_RUN) > _SAMPLE
        return cls(len(sample) - len(scores) <= _FEW_TIES, is_scattered)


def best_by_heap(rows: DataFrame, keys: list[str], depth: int) -> DataFrame:
    """The keys, `items` and `fault`, as `as_arrays` gives them."""
    # Infinity is kept for null and NaN scores, which go last.
    score = F.col("score").cast("double")
    usable = F.least(0 - score, F.lit(sys.float_info.max))
    cost = F.when(score <= float("inf"), usable).otherwise(float("inf"))
    costed = rows.where("item_id IS NOT NULL").select(*quoted(keys), "item_id", cost.alias("cost"))
    size = depth + _SPARE
    best = costed.groupBy(quoted(keys)).agg(
        F.expr(f"min_by(item_id, cost, {size}) AS items"),
        F.expr(f"min_by(cost, cost, {size}) AS costs"),
    )
    ties = ", ".join(tie_keys("item", types(rows)["item_id"]))
    entries = f"zip_with(items, costs, (item, cost) -> struct(cost, {ties}, item AS _item))"
    has_no_tie = "size(filter(costs, (cost, i) -> cost = get(costs, i + 1))) = 0"
    return best.selectExpr(
        *quoted(keys),
        f"slice(if({has_no_tie}, items, sort_array({entries})._item), 1, {depth}) AS items",
        f"if(get(costs, {depth - 1}) = get(costs, {size - 1}), {UNSETTLED}, NULL) AS fault",
    )

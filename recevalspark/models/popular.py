"""The two baselines that ignore who the user is."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from recevalspark.frames import quoted
from recevalspark.models.task import SharedLists, Task
from recevalspark.sources.ids import tie_order


def popular(task: Task) -> SharedLists:
    """Items by their number of training rows."""
    training = task.folds.training
    counts = training.item_counts(task.by)
    length = task.k + (training.longest_history if task.exclude_seen else 0)
    scope, most = Window.partitionBy(quoted(task.scope)), F.desc("count")
    # Most items tie far below the cut, so ties are put in order only once those are gone.
    for rank in (
        F.rank().over(scope.orderBy(most)),
        F.row_number().over(scope.orderBy(most, *tie_order(counts))),
    ):
        counts = counts.withColumn("_order", rank).where(F.col("_order") <= length)
    lists = _in_order(counts, task)
    return SharedLists(task.keep(lists) if task.exclude_seen else lists, task.k)


def random(task: Task, seed: int = 0) -> DataFrame:
    """The floor: each user gets a stretch of the shuffled training items, from a hashed start."""
    shuffled = task.folds.training.item_counts(task.by).withColumn(
        "_order", F.xxhash64(F.lit(str(seed)), F.col("item_id").cast("string"))
    )
    size = F.size("items")
    length = F.least("length", size)
    start = F.pmod(F.xxhash64(F.lit(str(seed)), F.col("user_id").cast("string")), size).cast("int")
    wrapped = F.slice("items", 1, F.greatest(start + length - size, F.lit(0)))
    items = F.concat(F.slice("items", start + 1, length), wrapped)
    return task.users.join(F.broadcast(_in_order(shuffled, task)), task.scope, "inner").select(
        "user_id", *quoted(task.scope), items.alias("items")
    )


def _in_order(items: DataFrame, task: Task) -> DataFrame:
    entries = F.sort_array(F.collect_list(F.struct("_order", "item_id")))
    return items.groupBy(quoted(task.scope)).agg(entries["item_id"].alias("items"))

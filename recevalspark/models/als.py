"""MLlib's alternating least squares, for ids of any type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
lazy from pyspark.ml.recommendation import ALS

from recevalspark.errors import InputError
from recevalspark.frames import has, union
from recevalspark.models.task import Part, Task

_BUCKETS = 256


def als(task: Task, scratch: str, implicit: bool = True, **parameters: Any) -> DataFrame:
    """Fit one model for each fold, with checkpoints in `scratch`. `parameters` go to MLlib."""
    with _checkpoints(task.folds.rows.sparkSession, scratch):
        lists = [
            frame.withColumns(part.keys)
            for part in task.parts()
            for frame in _recommend(part, task, implicit, parameters)
        ]
    return union(lists) if lists else task.no_lists()


@contextmanager
def _checkpoints(spark: SparkSession, folder: str) -> Iterator[None]:
    """Without checkpoints, the lineage of ten iterations can overflow an executor's stack."""
    context = spark.sparkContext._jsc.sc()
    before = context.getCheckpointDir()
    context.setCheckpointDir(folder)
    try:
        yield
    finally:
        getattr(context, "checkpointDir_$eq")(before)


def _recommend(
    part: Part, task: Task, implicit: bool, parameters: dict[str, Any]
) -> list[DataFrame]:
    if not (implicit or has(part.train, "relevance")):
        raise InputError("als with implicit = false needs a relevance column to learn from.")
    strength = F.count("*") if implicit else F.avg(F.nanvl("relevance", F.lit(None)))
    pairs = part.train.groupBy("user_id", "item_id").agg(strength.alias("rating"))
    pairs = task.keep(pairs.dropna())
    if pairs.isEmpty():
        return []
    users, items = (task.keep(_numbered(pairs, f"{name}_id", name)) for name in ("user", "item"))
    ratings = pairs.join(users, "user_id", "inner").join(items, "item_id", "inner")
    model = ALS(implicitPrefs=implicit, checkpointInterval=3, **parameters).fit(
        ratings.select("user", "item", "rating")
    )

    # Users who have seen much need long lists. Tiers keep everybody else's short.
    tier = task.k * F.pow(8, F.ceil(F.log(8.0, F.col("length") / task.k)))
    wanted = part.users.join(users, "user_id", "inner").withColumn("length", tier.cast("int"))
    return [
        model.recommendForUserSubset(wanted.where(F.col("length") == length), length)
        .select("user", F.inline("recommendations"))
        .join(users, "user", "inner")
        .join(items, "item", "inner")
        .select("user_id", "item_id", F.col("rating").alias("score"))
        for (length,) in wanted.select("length").distinct().collect()
    ]


def _numbered(rows: DataFrame, name: str, number: str) -> DataFrame:
    """A small integer for each id, the same in every run and with no sort through one task."""
    text = F.col(name).cast("string")
    bucket = F.pmod(F.xxhash64(text), F.lit(_BUCKETS))
    place = F.row_number().over(Window.partitionBy(bucket).orderBy(text))
    return rows.select(name).distinct().withColumn(number, (place * _BUCKETS + bucket).cast("int"))

"""Item-to-item recommendations from co-occurrence."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from recevalspark.frames import quoted
from recevalspark.models.task import Task
from recevalspark.sources.days import event_order
from recevalspark.sources.ids import tie_order


def item_knn(task: Task, neighbours: int = 50, max_history: int = 100) -> DataFrame:
    """Score an item by the sum of its cosine similarities to the items of a user's history.

    A history is cut to its latest `max_history` items, since its pairs grow with the square.
    """
    user = ["user_id", *task.scope]
    histories = task.keep(_histories(task, max_history))
    similar = task.keep(_neighbours(histories, task.scope, neighbours))
    by_user = Window.partitionBy(quoted(user))
    # One source's best neighbours would fill the list, so nothing with fewer points need be sorted.
    least = F.max(F.get("neighbours", F.col("length") - 1)["points"]).over(by_user)
    # Rows are shuffled before they multiply, and then stay where they are.
    scored = (
        histories.join(task.users, user, "inner")
        .select(*quoted(user), "length", F.explode("history").alias("source"))
        .join(similar, ["source", *task.scope], "inner")
        .transform(_spread, quoted(user))
        .withColumn("_least", F.coalesce(least, F.lit(0)))
        .select(*quoted(user), "length", "_least", F.inline("neighbours"))
        .groupBy(*quoted(user), "length", "_least", "item_id")
        .agg(F.sum("points").alias("score"))
        .where(F.col("score") >= F.col("_least"))
    )
    order = [F.desc("score"), *tie_order(scored)]
    rank = F.row_number().over(by_user.orderBy(*order))
    return (
        scored.withColumn("rank", rank)
        .where(F.col("rank") <= F.col("length"))
        .select(*quoted(user), "item_id", "rank")
    )


def _spread(rows: DataFrame, keys: list[str]) -> DataFrame:
    """Spark would merge partitions that look small, and are slow once their rows multiply."""
    count = str(rows.sparkSession.conf.get("spark.sql.shuffle.partitions"))
    return rows.repartition(int(count), *keys) if count.isdigit() else rows.repartition(*keys)


def _histories(task: Task, longest: int) -> DataFrame:
    rows = task.folds.training.by_fold()
    user = quoted(["user_id", *task.scope])
    items = rows.groupBy(*user, "item_id").agg(F.max(event_order(rows)).alias("_time"))
    shuffled = F.xxhash64(F.col("user_id").cast("string"), F.col("item_id").cast("string"))
    age = F.row_number().over(Window.partitionBy(user).orderBy(F.desc("_time"), shuffled))
    latest = items.withColumn("_age", age).where(F.col("_age") <= longest)
    return latest.groupBy(user).agg(F.collect_list("item_id").alias("history"))


def _neighbours(histories: DataFrame, scope: list[str], count: int) -> DataFrame:
    keys = quoted(scope)
    sources = histories.select(*keys, "history", F.explode("history").alias("source"))
    users = sources.groupBy(*keys, "source").count()
    pairs = (
        _spread(sources, [*keys, "source"])
        .select(*keys, "source", F.explode("history").alias("item_id"))
        .where(F.col("source") != F.col("item_id"))
        .groupBy(*keys, "source", "item_id")
        .agg(F.count("*").alias("both"))
        .join(users.toDF(*scope, "item_id", "item_users"), [*scope, "item_id"], "inner")
        .join(users.toDF(*scope, "source", "source_users"), [*scope, "source"], "inner")
    )
    similarity = F.col("both") / F.sqrt(F.col("item_users") * F.col("source_users"))
    order = [F.desc("similarity"), *tie_order(pairs)]
    rank = F.row_number().over(Window.partitionBy(*keys, "source").orderBy(*order))
    ranked = pairs.withColumn("similarity", similarity).withColumn("rank", rank)
    # A sum of integers does not depend on the order of its terms, so equal scores stay equal.
    points = F.floor(F.col("similarity") * 1e7 + 0.5).alias("points")
    entries = F.sort_array(F.collect_list(F.struct(points, "item_id")), asc=False)
    return (
        ranked.where(F.col("rank") <= count)
        .groupBy(*keys, "source")
        .agg(entries.alias("neighbours"))
    )

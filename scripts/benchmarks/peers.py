"""The same work with other tools, as well as it can be written with their own means."""

import json
import sys
from datetime import date, timedelta

from pyspark.ml.evaluation import BinaryClassificationEvaluator, RankingEvaluator
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks import data
from benchmarks.harness import Values
from recevalspark.pipelines.session import start_session

CUTOFFS = (5, 10, 20)
_MLLIB = {
    "precision": "precisionAtK",
    "recall": "recallAtK",
    "map": "meanAveragePrecisionAtK",
    "ndcg": "ndcgAtK",
}


def mllib(lists: DataFrame, truth: DataFrame) -> Values:
    """A top-k window, the lists cached, and an evaluator for each metric and cut-off."""
    if "score" in lists.columns:
        lists = data.ranked(lists)
    if "rank" in lists.columns:
        lists = data.arrays(lists.where(F.col("rank") <= max(CUTOFFS)))
    top = F.slice("items", 1, max(CUTOFFS)).cast("array<double>").alias("prediction")
    pairs = _relevant(truth).join(lists.select("user_id", top), "user_id", "left")
    return _evaluate(pairs.withColumn("prediction", F.coalesce("prediction", F.array())))


def _relevant(truth: DataFrame) -> DataFrame:
    items = F.collect_set(F.col("item_id").cast("double"))
    return truth.groupBy("user_id").agg(items.alias("label"))


def _evaluate(pairs: DataFrame) -> Values:
    pairs = pairs.select("prediction", "label").cache()
    values = {
        f"{name}@{k}": RankingEvaluator(metricName=theirs, k=k).evaluate(pairs)
        for name, theirs in _MLLIB.items()
        for k in CUTOFFS
    }
    pairs.unpersist()
    return values


def mllib_by_day(spark: SparkSession, lists: str, log: str, first: date, days: int) -> Values:
    """Gives the last day's values."""
    snapshots, events = spark.read.parquet(lists), spark.read.parquet(log)
    for day in (first + timedelta(step) for step in range(days)):
        today = events.where(F.to_date("timestamp") == day)
        values = mllib(snapshots.where(F.col("day") == day), today)
    return values


def popular_by_day(spark: SparkSession, log: str, first: date, days: int, history: int) -> Values:
    events = spark.read.parquet(log)
    for day in (first + timedelta(step) for step in range(days)):
        train = events.where(F.col("dt").between(day - timedelta(history), day - timedelta(1)))
        top = (
            train.groupBy("item_id").count().orderBy(F.desc("count"), "item_id").take(max(CUTOFFS))
        )
        items = F.array(*(F.lit(float(row.item_id)) for row in top))
        values = _evaluate(
            _relevant(events.where(F.col("dt") == day)).withColumn("prediction", items)
        )
    return values


def replay_rec(lists: DataFrame, truth: DataFrame) -> Values:
    from replay.metrics import MAP, MRR, NDCG, HitRate, OfflineMetrics, Precision, Recall

    names = {"Precision": "precision", "Recall": "recall", "MAP": "map", "NDCG": "ndcg"}
    names |= {"MRR": "mrr", "HitRate": "hr"}
    metrics = [kind(list(CUTOFFS)) for kind in (Precision, Recall, MAP, NDCG, MRR, HitRate)]
    found = OfflineMetrics(metrics, "user_id", "item_id", "score")(lists, truth)
    lists.sparkSession.catalog.clearCache()
    return {f"{names[key.split('@')[0]]}@{key.split('@')[1]}": x for key, x in found.items()}


def binary_evaluator(rows: DataFrame) -> Values:
    """With its default of 1,000 bins, and without the PR curve."""
    return {
        "roc_auc (binned)": BinaryClassificationEvaluator(rawPredictionCol="score").evaluate(rows)
    }


if __name__ == "__main__":
    first_day = date.fromisoformat(data.FIRST_DAY)
    print(json.dumps(mllib_by_day(start_session("loop"), sys.argv[1], sys.argv[2], first_day, 14)))

"""The same work with other tools, as well as it can be written with their own means."""

import json
import sys
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import partial

from pyspark.ml.evaluation import BinaryClassificationEvaluator, RankingEvaluator
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
lazy import pandas as pd
lazy import rectools.metrics as rt
lazy from replay.metrics import MAP, MRR, NDCG, HitRate, OfflineMetrics, Precision, Recall
lazy from replay.utils.spark_utils import get_top_k_recs

from benchmarks import data
from benchmarks.harness import Values
from recevalspark.frames import COALESCED_CACHES, cached, settings
from recevalspark.pipelines.session import start_session

CUTOFFS = (5, 10, 20)
_MLLIB = {
    "precision": "precisionAtK",
    "recall": "recallAtK",
    "map": "meanAveragePrecisionAtK",
    "ndcg": "ndcgAtK",
}


def mllib(lists: DataFrame, truth: DataFrame, cutoffs: Sequence[int] = CUTOFFS) -> Values:
    """A top-k window, the lists cached, and an evaluator for each metric and cut-off."""
    lists, truth = _with_numeric_items(lists), _with_numeric_items(truth)
    if "score" in lists.columns:
        lists = data.ranked(lists)
    if "rank" in lists.columns:
        lists = data.arrays(lists.where(F.col("rank") <= max(cutoffs)))
    top = F.slice("items", 1, max(cutoffs)).cast("array<double>").alias("prediction")
    pairs = _relevant(truth).join(lists.select("user_id", top), "user_id", "left")
    return _evaluate(pairs.withColumn("prediction", F.coalesce("prediction", F.array())), cutoffs)


def _with_numeric_items(rows: DataFrame) -> DataFrame:
    """MLlib takes only numbers, and a hash is the quickest way to get them."""
    is_text = ("item_id", "string") in rows.dtypes
    return rows.withColumn("item_id", F.xxhash64("item_id")) if is_text else rows


def _relevant(truth: DataFrame) -> DataFrame:
    items = F.collect_set(F.col("item_id").cast("double"))
    return truth.groupBy("user_id").agg(items.alias("label"))


def _evaluate(pairs: DataFrame, cutoffs: Sequence[int] = CUTOFFS) -> Values:
    # A plain `cache` would keep every shuffle partition, and each evaluator would pay for them.
    pairs = cached(pairs.select("prediction", "label"))
    values = {
        f"{name}@{k}": RankingEvaluator(metricName=theirs, k=k).evaluate(pairs)
        for name, theirs in _MLLIB.items()
        for k in cutoffs
    }
    pairs.unpersist()
    return values


def _by_day(first: date, days: int, evaluate: Callable[[date], Values]) -> Values:
    return {
        f"{day} {metric}": value
        for day in (first + timedelta(step) for step in range(days))
        for metric, value in evaluate(day).items()
    }


def mllib_by_day(spark: SparkSession, lists: str, log: str, first: date, days: int) -> Values:
    snapshots, events = spark.read.parquet(lists), spark.read.parquet(log)

    def evaluate(day: date) -> Values:
        today = events.where(F.to_date("timestamp") == day)
        return mllib(snapshots.where(F.col("day") == day), today)

    return _by_day(first, days, evaluate)


def popular_by_day(spark: SparkSession, log: str, first: date, days: int, history: int) -> Values:
    events = spark.read.parquet(log)

    def evaluate(day: date) -> Values:
        train = events.where(F.col("dt").between(day - timedelta(history), day - timedelta(1)))
        counts = train.groupBy("item_id").count()
        top = counts.orderBy(F.desc("count"), "item_id").take(max(CUTOFFS))
        items = F.array(*(F.lit(float(row.item_id)) for row in top))
        today = events.where(F.col("dt") == day)
        return _evaluate(_relevant(today).withColumn("prediction", items))

    return _by_day(first, days, evaluate)


def replay_rec(lists: DataFrame, truth: DataFrame) -> Values:
    """The lists cut by RePlay's own top-k and cached, then all metrics in one call."""
    names = {"Precision": "precision", "Recall": "recall", "MAP": "map", "NDCG": "ndcg"}
    names |= {"MRR": "mrr", "HitRate": "hr"}
    metrics = [kind(list(CUTOFFS)) for kind in (Precision, Recall, MAP, NDCG, MRR, HitRate)]
    top = cached(get_top_k_recs(lists, max(CUTOFFS), "user_id", "score"))
    with settings(lists.sparkSession, COALESCED_CACHES):
        found = OfflineMetrics(metrics, "user_id", "item_id", "score")(top, truth)
    lists.sparkSession.catalog.clearCache()
    return {f"{names[key.split('@')[0]]}@{key.split('@')[1]}": x for key, x in found.items()}


def rectools(lists: str, truth: str) -> Values:
    """In pandas, with the lists cut to the deepest cut-off."""
    rows, events = pd.read_parquet(lists), pd.read_parquet(truth)
    rows["rank"] = rows.groupby("user_id")["score"].rank(method="first", ascending=False)
    top = rows[rows["rank"] <= max(CUTOFFS)].astype({"rank": int})
    kinds = {
        "precision": rt.Precision,
        "recall": rt.Recall,
        "hr": rt.HitRate,
        "mrr": rt.MRR,
        "map_trec": rt.MAP,
        "ndcg": partial(rt.NDCG, divide_by_achievable=True),
    }
    metrics = {f"{name}@{k}": kind(k) for name, kind in kinds.items() for k in CUTOFFS}
    return rt.calc_metrics(metrics, top, events.drop_duplicates())


def binary_evaluator(rows: DataFrame) -> Values:
    """With its default of 1,000 bins, and without the PR curve."""
    return {"roc_auc": BinaryClassificationEvaluator(rawPredictionCol="score").evaluate(rows)}


if __name__ == "__main__":
    session = start_session("loop")
    session.conf.set("spark.sql.session.timeZone", "UTC")
    print(json.dumps(mllib_by_day(session, sys.argv[1], sys.argv[2], data.FIRST, 14)))

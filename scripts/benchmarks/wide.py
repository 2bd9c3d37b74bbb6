"""Five million scored rows in other shapes than those of `scored`, beside MLlib."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks import data, peers
from benchmarks.harness import Bench, Values
from benchmarks.races import lists_race, ours, ranking_inputs

_MODELS = 10


def _text(rows: DataFrame) -> DataFrame:
    return data.with_ids(rows, "concat('id', {})")


def _ranked_text(rows: DataFrame) -> DataFrame:
    return _text(data.ranked(rows) if "score" in rows.columns else rows)


def _rounded(rows: DataFrame) -> DataFrame:
    return rows.withColumn("score", F.round("score", 1)) if "score" in rows.columns else rows


_CHANGES: dict[str, Callable[[DataFrame], DataFrame]] = {
    "text": _text,
    "ranked-text": _ranked_text,
    "uuid": lambda rows: data.with_ids(rows, "md5(string({}))"),
    "shuffled": lambda rows: rows.orderBy(F.xxhash64(*rows.columns)),
    "ties": _rounded,
    "files": lambda rows: rows.repartitionByRange(1000, "user_id"),
}


def wide(bench: Bench) -> None:
    spark, read = bench.spark, bench.spark.read.parquet
    lists, truth = ranking_inputs(bench, users=50_000)
    lists_race(bench, "Integer ids", lists, truth)
    for name, change in _CHANGES.items():
        paths = [
            bench.data(f"{name}-{i}", lambda path=path, change=change: change(read(path)))
            for i, path in enumerate((lists, truth))
        ]
        lists_race(bench, f"Changed: {name}", *paths, warm_ups=1)

    users = bench.size(5_000)
    long_lists = bench.data("long-lists", lambda: data.scored(spark, users, 1000))
    long_truth = bench.data("long-truth", lambda: data.truth(spark, users, each=100, slots=1200))
    title = "Lists of 1,000 with 100 events each, at k = 100, 500 and 1000"
    lists_race(bench, title, long_lists, long_truth, cutoffs=(100, 500, 1000), warm_ups=1)

    segmented = read(truth).withColumn("shop", F.col("user_id") % 100)

    def segments() -> None:
        ours(read(lists), segmented, segments=["shop"])

    bench.race("100 segments", {"recevalspark": segments})
    _models(bench, read(lists), read(truth))


def _models(bench: Bench, lists: DataFrame, truth: DataFrame) -> None:
    """Both sides give the last model's values."""
    models = {
        str(i): lists.withColumn("score", F.col("score") * (i + 1) % 1) for i in range(_MODELS)
    }

    def loop() -> Values:
        return [peers.mllib(each, truth) for each in models.values()][-1]

    sides = {"recevalspark": lambda: ours(models, truth, baseline="0"), "MLlib": loop}
    bench.race(f"{_MODELS} models, which only we compare", sides)

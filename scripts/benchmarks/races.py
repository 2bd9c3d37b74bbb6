"""One evaluation beside the peers, and beside a plain read."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

import recevalspark as rs
from benchmarks import data, peers
from benchmarks.harness import Bench, Values


def labels(cutoffs: Sequence[int] = peers.CUTOFFS, kind_of_map: str = "map") -> list[str]:
    families = ("precision", "recall", kind_of_map, "ndcg", "mrr", "hr")
    return [f"{family}@{k}" for family in families for k in cutoffs]


METRICS = labels()


def ours(
    lists: DataFrame | dict[str, DataFrame],
    truth: DataFrame,
    metrics: list[str] = METRICS,
    **options,
) -> Values:
    with rs.evaluate_ranking(lists, truth, metrics, **options) as ranking:
        return {row.metric: row.value for row in ranking.summary.collect()}


def our_areas(rows: DataFrame) -> Values:
    result = rs.evaluate_predictions(rows, ["roc_auc", "pr_auc"])
    return {row.metric: row.value for row in result.summary.collect()}


def ranking_inputs(bench: Bench, active: float = 1.0, users: int = 200_000) -> tuple[str, str]:
    return (
        bench.data(f"scored-{users}", lambda: data.scored(bench.spark, bench.size(users))),
        bench.data(
            f"truth-{users}-{active}", lambda: data.truth(bench.spark, bench.size(users), active)
        ),
    )


def lists_race(
    bench: Bench,
    title: str,
    lists: str,
    truth: str,
    cutoffs: Sequence[int] = peers.CUTOFFS,
    warm_ups: int = 5,
) -> None:
    read = bench.spark.read.parquet
    sides = {
        "recevalspark": lambda: ours(read(lists), read(truth), labels(cutoffs)),
        "MLlib": lambda: peers.mllib(read(lists), read(truth), cutoffs),
        "read only": bench.read(lists, truth),
    }
    bench.race(title, sides, warm_ups)


def scored(bench: Bench) -> None:
    lists_race(bench, "200,000 users x 100 scored rows, all active", *ranking_inputs(bench))


def sparse(bench: Bench) -> None:
    lists_race(bench, "The same, 15% of users active", *ranking_inputs(bench, 0.15))


def shapes(bench: Bench) -> None:
    lists, truth = ranking_inputs(bench)
    ranked = bench.data("ranked", lambda: data.ranked(bench.spark.read.parquet(lists)))
    lists_race(bench, "The same lists with rank", ranked, truth)
    arrays = bench.data("arrays", lambda: data.arrays(bench.spark.read.parquet(ranked)))
    lists_race(bench, "The same lists as arrays", arrays, truth)


def rectools(bench: Bench) -> None:
    paths, read = ranking_inputs(bench), bench.spark.read.parquet
    sides = {
        "recevalspark": lambda: ours(*map(read, paths), labels(kind_of_map="map_trec")),
        "RecTools": lambda: peers.rectools(*paths),
        "read only": bench.read(*paths),
    }
    bench.race("200,000 users x 100 scored rows", sides, warm_ups=5)


def replay_rec(bench: Bench) -> None:
    paths, read = ranking_inputs(bench), bench.spark.read.parquet
    sides = {
        "recevalspark": lambda: ours(*map(read, paths)),
        "RePlay on Spark": lambda: peers.replay_rec(*map(read, paths)),
        "read only": bench.read(*paths),
    }
    bench.race("200,000 users x 100 scored rows", sides, warm_ups=2)


def definitions(bench: Bench) -> None:
    """With more relevant items than any cut-off, the kinds of MAP and of NDCG differ."""
    spark, read = bench.spark, bench.spark.read.parquet
    lists = bench.data("few-lists", lambda: data.scored(spark, 1_000))
    truth = bench.data("much-truth", lambda: data.truth(spark, 1_000, each=40).distinct())
    metrics = sorted({*METRICS, *labels(kind_of_map="map_trec")})
    sides = {
        "recevalspark": lambda: ours(read(lists), read(truth), metrics),
        "MLlib": lambda: peers.mllib(read(lists), read(truth)),
        "RePlay on Spark": lambda: peers.replay_rec(read(lists), read(truth)),
        "RecTools": lambda: peers.rectools(lists, truth),
    }
    bench.race("1,000 users x 100 scored rows, with 40 events each", sides)


def auc(bench: Bench) -> None:
    rows = bench.data("predictions", lambda: data.predictions(bench.spark, bench.size(10_000_000)))
    sides = {
        "recevalspark": lambda: our_areas(bench.spark.read.parquet(rows)),
        "BinaryClassificationEvaluator": lambda: peers.binary_evaluator(
            bench.spark.read.parquet(rows)
        ),
        "read only": bench.read(rows),
    }
    bench.race("Exact ROC and PR AUC of 10 million distinct scores", sides, tolerance=1e-4)

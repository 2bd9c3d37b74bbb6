"""How much work a ranking takes, counted in jobs, rows and classes, and never in seconds."""

import re

import pytest
from pytest import approx

import recevalspark as rs
from recevalspark.frames import is_dear, spark_version
from recevalspark.metrics.heap import Layout
from tests.support import rows_read


def test_more_metrics_and_cutoffs_add_no_pass_over_the_inputs(spark, tmp_path, fixed_plans):
    spark.range(2000).selectExpr(
        "id div 20 user_id", "id % 20 item_id", "double(hash(id)) score"
    ).write.parquet(f"{tmp_path}/l")
    lists, truth = (
        spark.read.parquet(f"{tmp_path}/l"),
        spark.range(100).selectExpr("id user_id", "id % 7 item_id"),
    )

    def work(labels):
        group = f"passes {len(labels)}"
        spark.sparkContext.setJobGroup(group, group)
        with rs.evaluate_ranking(lists, truth, labels) as ranking:
            plan = ranking.per_user._jdf.queryExecution().analyzed().toString()
        assert "row_number() windowspecdefinition" in plan
        jobs = spark.sparkContext.statusTracker().getJobIdsForGroup(group)
        return len(jobs), len(re.findall("Relation ", plan))

    many = [f"{name}@{k}" for name in ("hr", "map", "ndcg", "mrr", "recall") for k in (1, 5, 10)]
    assert work(many) == work(["hr@10"])


@pytest.mark.parametrize(
    ("score", "is_shuffled"),
    [("hash(id)", False), ("(id + 1) % 2 / 2", False), ("if(id < 99990, hash(id), 0) / 2", True)],
)
def test_truth_and_tied_or_computed_lists_are_read_once(spark, score, is_shuffled):
    lists = spark.range(100_000).selectExpr("id div 20 user_id", "id item_id", f"{score} score")
    truth = spark.range(50_000).selectExpr("id div 10 user_id", "id * 2 item_id")
    spark.sparkContext.setJobGroup(score, score)
    rs.evaluate_ranking(lists.repartition(2) if is_shuffled else lists, truth, "hr@1").close()
    assert rows_read(spark, score) == approx(150_000, abs=5_000)


@pytest.mark.parametrize("shape", ["double(hash(id)) score", "id % 20 + 1 rank"])
def test_a_second_call_reuses_the_compiled_code(spark, fixed_plans, shape):
    lists = spark.range(200).selectExpr("id div 20 user_id", "concat('i', id % 20) item_id", shape)
    truth = spark.range(10).selectExpr("id user_id", "concat('i', id) item_id")
    compiler = spark._jvm.org.apache.spark.metrics.source.CodegenMetrics.METRIC_COMPILATION_TIME()

    def classes_after_a_call():
        rs.evaluate_ranking(lists, truth, ["ndcg@10", "map@10"]).close()
        return compiler.getCount()

    assert classes_after_a_call() == classes_after_a_call()


def test_a_cache_hides_the_steps_under_it_and_no_others(spark):
    plain, shuffled = spark.range(10), spark.range(20).repartition(2)
    held = spark.range(30).repartition(3).cache()
    assert held.count() == 30
    frames = [plain, shuffled, held, held.union(plain), held.union(shuffled), shuffled.union(held)]
    assert [*map(is_dear, frames)] == [False, True, False, False, True, True]
    assert held.storageLevel.useMemory
    held.unpersist()
    spark.sql("CACHE TABLE held AS SELECT /*+ REPARTITION(2) */ * FROM range(40)")
    assert not is_dear(spark.table("held"))
    spark.catalog.dropTempView("held")


def test_the_first_rows_show_whether_a_list_lies_together(spark):
    if spark_version(spark) < (4, 2):
        pytest.skip("There is no heap to prepare for.")
    scattered = []
    for user in ("id div 1000", "id div 10", "id % 500"):
        lists = spark.range(5000).selectExpr(f"{user} user_id", "hash(id) score")
        scattered += [Layout.of(lists, ["user_id"], join).is_scattered for join in (False, True)]
    assert scattered == [False, False, False, True, True, True]

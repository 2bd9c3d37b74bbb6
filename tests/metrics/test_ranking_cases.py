"""Faults that users of other tools have reported, each with its right value by hand."""

import math

import pyarrow as pa
import pytest
from pytest import approx

import recevalspark as rs
from recevalspark.frames import settings
from tests.support import frame, values

ARRAYS = "user_id string, items array<string>"
TRUTH = "user_id string, item_id string"
SCORED = "user_id string, item_id string, score double"
RANKED = "user_id string, item_id string, rank double"

CASES = {
    "textbook": (
        "axybcd",
        {"a": 1, "b": 1, "c": 1, "d": 1},
        {"map": (1 + 2 / 4 + 3 / 5 + 4 / 6) / 4},
    ),
    "denominator": ("ax", dict.fromkeys("abcd", 1), {"map@2": 0.5, "map_trec@2": 0.25}),
    "precision": ("xayz", {"a": 1}, {"precision@2": 0.5, "precision@4": 0.25}),
    "cut": ("axb", {"a": 1, "b": 1}, {"ndcg@1": 1, "ndcg@2": 0.61315, "ndcg@3": 0.91972}),
    "grades": (
        "ba",
        {"b": 1, "a": 3},
        {"ndcg@2": 1, "ndcg_graded@2": 0.79671, "ndcg_exp@2": 0.70981},
    ),
    "repeated truth": ("ax", {"a": 1, "b": 1}, {"recall@2": 0.5, "precision@2": 0.5, "map@2": 0.5}),
    "repeated item": (
        "aab",
        {"a": 1, "b": 1},
        {"recall@3": 1, "precision@3": 2 / 3, "map@3": 5 / 6},
    ),
    "huge grades": ("ba", {"b": 1, "a": 5000}, {"ndcg_exp@2": 1 / math.log2(3)}),
}


@pytest.fixture(scope="module")
def per_case(spark):
    lists = frame(spark, ARRAYS, [(case, list(items)) for case, (items, *_) in CASES.items()])
    rows = [(case, *pair) for case, (_, grades, _) in CASES.items() for pair in grades.items()]
    truth = frame(
        spark, f"{TRUTH}, relevance int", [*rows, ("repeated truth", "a", 1), ("cut", "x", 0)]
    )
    labels = {label for *_, expected in CASES.values() for label in expected}
    with rs.evaluate_ranking(lists, truth, labels) as ranking:
        return {row.user_id: row for row in ranking.per_user.collect()}


@pytest.mark.parametrize("case", CASES)
def test_hand_computed_values(per_case, case):
    for label, expected in CASES[case][2].items():
        assert per_case[case][label.replace("@", "_at_")] == approx(expected, abs=1e-5)


def test_an_outage_is_no_gain_and_traffic_dilutes_nothing(spark):
    models = {
        "absent": frame(spark, ARRAYS, [("u1", ["a"]), ("u3", ["a"]), ("u4", ["b"])]),
        "empty": frame(spark, ARRAYS, [("u1", ["a"]), ("u2", [])]),
        "null": frame(spark, ARRAYS, [("u1", ["a"]), ("u2", None)]),
    }
    truth = frame(spark, TRUTH, [("u1", "a"), ("u2", "b"), (None, "a"), ("u5", "")])
    with rs.evaluate_ranking(models, truth, ["hr@1"]) as ranking:
        assert [(row.value, row.n) for row in ranking.summary.collect()] == [(0.5, 2)] * 3
        counts = {(row.subject, row.check): row["count"] for row in ranking.quality.collect()}
    assert [counts[model, "users_without_list"] for model in models] == [1, 1, 1]
    assert counts["truth", "rows_without_user"] == counts["truth", "rows_without_item"] == 1


@pytest.mark.parametrize("kind", ["int", "string"])
def test_ties_go_to_the_smaller_id_in_any_order(spark, kind):
    cast = int if kind == "int" else str
    rows = [("u", cast(item), 0.5) for item in (10, 9, 100, 11, 12, 13)]
    schema = f"user_id string, item_id {kind}, score double"
    models = {
        "one": frame(spark, schema, rows),
        "other": frame(spark, schema, rows[::-1]).repartition(3),
    }
    with rs.evaluate_ranking(models, frame(spark, TRUTH, [("u", "9")]), ["mrr@1"]) as ranking:
        assert [score.value for score in ranking.scores] == [1, 1]


def test_bad_scores_go_last_and_are_counted(spark):
    rows = [("u", "z", -math.inf), ("u", "b", math.nan), ("u", "c", None), ("u", None, 1.0)]
    with rs.evaluate_ranking(
        frame(spark, SCORED, rows), frame(spark, TRUTH, [("u", "z")]), "hr@1"
    ) as r:
        assert values(r) == {"hr@1": 1}
        counts = {count.check: count.count for count in r.list_counts}
    assert (counts["bad_scores"], counts["rows_without_item"]) == (2, 1)


def test_seen_items_leave_both_sides_and_the_list_closes_up(spark):
    models = {
        "array": frame(spark, ARRAYS, [("u", list("axb"))]),
        "rank": frame(spark, RANKED, [("u", "a", 1), ("u", "x", 2), ("u", "b", 3)]),
        "score": frame(spark, SCORED, [("u", "a", 3), ("u", "x", 2), ("u", "b", 1)]),
    }
    truth, train = frame(spark, TRUTH, [("u", "a"), ("u", "b")]), frame(spark, TRUTH, [("u", "a")])
    for exclude, expected in ((False, [0.5, 1]), (True, [1, 0.5])):
        with rs.evaluate_ranking(
            models, truth, ["recall@2", "mrr@2"], train=train, exclude_seen=exclude
        ) as r:
            assert [score.value for score in r.scores] == expected * 3


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_ids_match_as_text(spark, ansi):
    truth = frame(spark, "user_id double, item_id int, items int", [(1.0, 7, 2), (1.0, 8, 2)])
    lists = frame(spark, ARRAYS, [("1", ["007", "sku7", "8"])])
    with (
        settings(spark, {"spark.sql.ansi.enabled": ansi}),
        rs.evaluate_ranking(lists, truth, ["mrr", "recall@3"]) as r,
    ):
        assert values(r) == approx({"mrr": 1 / 3, "recall@3": 0.5})


def test_every_shape_follows_a_collation_that_all_tables_declare(spark):
    def caseless(columns, row):
        ids = (f"{name} COLLATE UTF8_LCASE AS {name}" for name in ("user_id", "item_id"))
        return frame(spark, f"{RANKED}, score double", [row]).selectExpr(*ids, *columns)

    lists = {shape: caseless([shape], ("ANN", "A", 1, 0.5)) for shape in ("rank", "score")}
    lists["items"] = lists["rank"].selectExpr("user_id", "array(item_id) AS items")
    with rs.evaluate_ranking(lists, caseless([], ("ann", "a", None, None)), "hr@1") as result:
        assert {s.model: s.value for s in result.scores} == dict.fromkeys(lists, 1)


@pytest.mark.parametrize("bad", [1.5, 2.0**53])
def test_float_ids_must_be_whole_and_exact(spark, bad):
    truth = frame(spark, "user_id double, item_id string", [(bad, "a")])
    with pytest.raises(rs.InputError, match="floating-point id must be whole"):
        rs.evaluate_ranking(frame(spark, ARRAYS, [("1", ["a"])]), truth, "hr@1")


def test_arrays_of_structs_keep_their_order(spark):
    schema = "user_id string, items array<struct<rating: float, sku: string>>"
    lists = frame(
        spark, schema, [("u", [{"rating": 0.1, "sku": "x"}, {"rating": 0.9, "sku": "a"}])]
    )
    with rs.evaluate_ranking(lists, frame(spark, TRUTH, [("u", "a")]), "mrr") as ranking:
        assert values(ranking) == {"mrr": 0.5}


@pytest.mark.parametrize(
    ("schema", "rows", "message"),
    [
        (RANKED, [("u", "a", 0), ("u", "b", 1)], "below 1"),
        (RANKED, [("u", "a", 1.5)], "not whole"),
        (RANKED, [("u", "a", None)], "missing"),
        (RANKED, [("u", "a", 1), ("u", "b", 1)], "same rank twice"),
        (ARRAYS, [("u", ["a"]), ("u", ["b"])], "more than one items array"),
        (TRUTH, [("u", "a")], "needs an items array"),
    ],
)
def test_a_list_that_could_inflate_a_metric_is_refused(spark, schema, rows, message):
    with pytest.raises(rs.InputError, match=message):
        rs.evaluate_ranking(frame(spark, schema, rows), frame(spark, TRUTH, [("u", "a")]), "map@5")


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("ndcg@0", "from 1 up"),
        ("ndcg@-1", "from 1 up"),
        ("ndcg@2.5", "whole number"),
        ("ndgc@5", "Did you mean 'ndcg'"),
        ("hr", "needs a cut-off"),
        ("hr@1000000", "over the limit"),
        ("novelty@5", "needs train"),
    ],
)
def test_a_bad_metric_is_refused_before_any_frame_is_touched(label, message):
    with pytest.raises(rs.InputError, match=message):
        rs.evaluate_ranking(None, None, [label])


def test_days_are_pooled_by_user_not_averaged(spark):
    truth = frame(
        spark,
        f"{TRUTH}, fold string",
        [("u0", "a", "one")] + [(f"u{i}", "b", "two") for i in range(9)],
    )
    with rs.evaluate_ranking(frame(spark, ARRAYS, [("u0", ["a"])]), truth, "hr@1") as ranking:
        assert [(s.value, s.n, s.fold_mean) for s in ranking.scores] == [approx((0.1, 10, 0.5))]
        assert [(r.fold, r.value, r.ci_low) for r in ranking.by_fold.collect()] == [
            ("one", 1, None),
            ("two", 0, approx(0)),
        ]


@pytest.mark.parametrize(
    ("user", "item", "message"),
    [
        ("concat('u', id)", "id", r"no user_id.*'u0'.*'0'"),
        ("id", "concat('sku', id)", r"no item_id.*'sku0'"),
    ],
)
def test_foreign_ids_are_an_error_not_a_zero(spark, user, item, message):
    truth = spark.range(100).selectExpr("id AS user_id", "id AS item_id")
    lists = spark.range(100).selectExpr(f"{user} AS user_id", f"array({item}) AS items")
    with pytest.raises(rs.InputError, match=message):
        rs.evaluate_ranking(lists, truth, "hr@1")


def test_a_model_that_only_misses_scores_zero_and_says_so(spark):
    truth = spark.range(100).selectExpr("id AS user_id", "id AS item_id")
    with rs.evaluate_ranking(
        truth.selectExpr("user_id", "array(item_id + 1) AS items"), truth, "hr@1"
    ) as r:
        assert values(r) == {"hr@1": 0}
        assert [count.count for count in r.list_counts if count.check == "no_hits"] == [1]


def test_no_truth_is_null_not_zero(spark):
    with rs.evaluate_ranking(
        frame(spark, SCORED, [("u", "a", 1)]), frame(spark, TRUTH, []), "hr@1"
    ) as r:
        assert [(score.value, score.n) for score in r.scores] == [(None, 0)]


@pytest.mark.parametrize(
    ("theirs", "ours"), [("int(0)", "bigint(0)"), ("'2026-03-01'", "date '2026-03-01'")]
)
def test_folds_match_across_types(spark, theirs, ours):
    row = spark.range(1).selectExpr("id user_id", "id item_id")
    lists = row.selectExpr("*", "1 rank", f"{theirs} fold")
    with rs.evaluate_ranking(lists, row.selectExpr("*", f"{ours} fold"), "hr@1") as ranking:
        assert values(ranking) == {"hr@1": 1}


def test_truth_without_an_id_or_a_relevance_is_left_out_and_counted(spark):
    rows = [(1, "r", 1, 1), (None, None, 1, 1), (1, "r", None, 1), (1, None, 2, 1)]
    rows += [(2, "s", 2, None), (2, "s", 3, "NaN")]
    truth = frame(spark, "user_id int, request_id string, item_id int, relevance double", rows)
    lists = frame(spark, "user_id int, items array<int>", [(1, [1])])
    with rs.evaluate_ranking(lists, truth, "hr@1", unit="request_id") as ranking:
        assert [(score.value, score.n) for score in ranking.scores] == [(1, 1)]
        assert {c.check: c.count for c in ranking.counts if c.subject == "truth"} == {
            "rows_without_user": 1,
            "rows_without_item": 1,
            "rows_without_request": 1,
            "rows_without_relevance": 2,
        }


@pytest.mark.parametrize("exclude_seen", [False, True])
def test_only_a_user_with_no_item_at_any_depth_falls_back(spark, exclude_seen):
    """User 1 is listed below the cut. The fallback's nine tied items start with the truth."""
    arrays = [(1, [None, None, 5]), (2, [])]
    models = {
        "rank": frame(spark, "user_id int, item_id int, rank int", [(1, 5, 3), (2, None, 1)]),
        "array": frame(spark, "user_id int, items array<int>", arrays),
    }
    tied = [(user, item, 1) for user in (1, 2, 3) for item in range(9, 0, -1)]
    spare = frame(spark, "user_id int, item_id int, score double", tied)
    truth = spark.range(1, 4).selectExpr("id user_id", "1 item_id")
    options = {"train": truth.selectExpr("user_id", "9 item_id"), "exclude_seen": exclude_seen}
    fallbacks = dict.fromkeys(models, spare)
    with rs.evaluate_ranking(models, truth, "hr@1", fallbacks=fallbacks, **options) as ranking:
        found = {(row.model, row.user_id): row.hr_at_1 for row in ranking.per_user.collect()}
    assert found == {(model, user): user > 1 for model in models for user in (1, 2, 3)}


def test_a_faulty_fallback_is_refused(spark):
    truth = spark.range(1).selectExpr("id user_id", "id item_id")
    spare = truth.selectExpr("*", "0 rank")
    with pytest.raises(rs.InputError, match="Ranks start at 1"):
        rs.evaluate_ranking(spare.limit(0), truth, "hr@1", fallbacks={"model": spare})


def test_two_empty_arrays_are_refused_though_there_is_a_fallback(spark):
    truth = spark.range(1).selectExpr("id user_id", "id item_id", "1 rank")
    twice = frame(spark, "user_id int, items array<int>", [(0, []), (0, [])])
    with pytest.raises(rs.InputError, match="more than one items array"):
        rs.evaluate_ranking(twice, truth, "hr@1", fallbacks={"model": truth})


def test_an_option_for_no_model_or_no_item_is_refused(spark):
    truth = spark.range(1).selectExpr("id user_id", "id item_id", "1 rank")
    for options in ({"lengths": {"modle": 5}}, {"fallbacks": {"als": truth}}):
        with pytest.raises(rs.InputError, match="is not a model"):
            rs.evaluate_ranking(truth, truth, "hr@1", **options)
    with pytest.raises(rs.InputError, match="1 or more"):
        rs.evaluate_ranking(truth, truth, "hr@1", lengths={"model": 0})


def test_whole_scores_that_tie_go_to_the_smaller_id_and_a_null_goes_last(spark):
    rows = [(1, 0, None), *((1, item, item % 2) for item in range(9, 0, -1))]
    lists = frame(spark, "user_id int, item_id int, score int", rows)
    truth = frame(spark, "user_id int, item_id int", [(1, 0), (1, 3)])
    with rs.evaluate_ranking(lists, truth, ["mrr@2", "recall@2"]) as ranking:
        assert values(ranking) == {"mrr@2": 0.5, "recall@2": 0.5}


def test_a_table_that_is_not_sparks_is_refused(spark):
    truth = spark.range(1).selectExpr("id user_id", "id item_id")
    with pytest.raises(rs.InputError, match=r"not pyarrow\.Table\. Make one with spark"):
        rs.evaluate_ranking(pa.table({"user_id": [0], "items": [[0]]}), truth, "hr@1")

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

import recevalspark as rs
from tests.support import frame, rows_read, values

ROWS = "score double, label double"


@pytest.mark.parametrize("decimals", [1, 9])
def test_values_equal_scikit_learn(spark, decimals):
    rng = np.random.default_rng(decimals)
    label = rng.random(3000) < 0.3
    score = np.clip(0.3 * label + 0.7 * rng.random(3000), 0.1, 0.9).round(decimals)
    weight, shop, user = (
        rng.integers(0, 5, 3000) / 2,
        rng.integers(2, size=3000),
        rng.integers(80, size=3000),
    )
    rows = zip(*(x.tolist() for x in (score, label, weight, shop, user)), strict=True)
    table = frame(spark, "score double, label boolean, weight double, shop int, user_id int", rows)
    references = {
        "accuracy": lambda y, s, **w: sk.accuracy_score(y, s >= 0.5, **w),
        "precision": lambda y, s, **w: sk.precision_score(y, s >= 0.5, **w),
        "recall": lambda y, s, **w: sk.recall_score(y, s >= 0.5, **w),
        "f1": lambda y, s, **w: sk.f1_score(y, s >= 0.5, **w),
        "logloss": sk.log_loss,
        "rmse": sk.root_mean_squared_error,
        "mae": sk.mean_absolute_error,
        "roc_auc": sk.roc_auc_score,
        "pr_auc": sk.average_precision_score,
    }
    result = rs.evaluate_predictions(table.repartition(3), [*references, "gauc"], segments=["shop"])
    for segment, inside in (("all", shop >= 0), ("shop=1", shop == 1)):
        expected = {
            name: metric(label[inside] * 1, score[inside], sample_weight=weight[inside])
            for name, metric in references.items()
        }
        own = [inside & (user == each) for each in range(80)]
        own = [rows for rows in own if len(set(label[rows & (weight > 0)])) == 2]
        aucs = [sk.roc_auc_score(label[r], score[r], sample_weight=weight[r]) for r in own]
        expected["gauc"] = np.average(aucs, weights=[weight[r].sum() for r in own])
        assert values(result, segment) == approx(expected, abs=1e-9)

    fpr, tpr, thresholds = sk.roc_curve(label, score, sample_weight=weight, drop_intermediate=False)
    roc = [point for point in result.points if point.curve == "roc"]
    assert 5 < len(roc) <= 202
    for point in roc[1:]:
        index = np.flatnonzero(thresholds >= point.threshold)[-1]
        assert (point.x, point.y) == approx((fpr[index], tpr[index]))


@pytest.fixture(scope="module")
def cases(spark):
    rows = {
        "binned": [(0.9, 1, 1), (0.8, 0, 1), (0.7, 1, 1), (0.6, 0, 1)],
        "one class": [(0.1, 0, 1), (0.2, 0, 1), (0.3, 0, 1)],
        "nothing positive": [(0.2, 1, 1), (0.1, 0, 1)],
        "float32": [(1.0, 0, 1), (0.5, 1, 1)],
        "down-sampled": [(0.1, 1, 1), (0.1, 0, 9)],
    }
    schema = "kind string, score float, label int, weight int"
    table = frame(spark, schema, [(kind, *row) for kind, own in rows.items() for row in own])
    labels = [
        "roc_auc",
        "pr_auc",
        "logloss",
        "precision",
        "recall",
        "f1",
        "accuracy",
        "calibration",
    ]
    return rs.evaluate_predictions(table, labels, segments=["kind"])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("binned", {"roc_auc": 0.75, "pr_auc": 5 / 6}),
        ("one class", {"roc_auc": None, "pr_auc": None, "logloss": -math.log(0.9 * 0.8 * 0.7) / 3}),
        ("nothing positive", {"precision": None, "recall": 0, "f1": 0, "accuracy": 0.5}),
        ("float32", {"logloss": -math.log(1e-15 * 0.5) / 2}),
        ("down-sampled", {"calibration": 1, "logloss": 0.32508, "roc_auc": 0.5}),
    ],
)
def test_hand_computed_values(cases, kind, expected):
    found = values(cases, f"kind={kind}")
    assert {name: found[name] for name in expected} == approx(expected, abs=1e-5)


def test_global_and_grouped_auc_differ(spark):
    rows = [
        (1, 0.9, 1),
        (1, 0.8, 0),
        (2, 0.1, 1),
        (2, 0.2, 0),
        (2, 0.3, 0),
        (2, 0.4, 0),
        (3, 0.05, 0),
    ]
    with rs.evaluate_predictions(
        frame(spark, f"user_id int, {ROWS}", rows), ["roc_auc", "gauc", "mrr"]
    ) as result:
        found = [(row.value, row.n) for row in result.summary.collect()]
    assert found == [approx((0.6, 7)), approx((1 / 3, 2)), approx(((1 + 1 / 4) / 2, 2))]


def test_a_row_of_no_request_is_counted_and_not_ranked(spark):
    schema = f"user_id int, request_id int, item_id int, {ROWS}, city string"
    table = frame(spark, schema, [(1, 1, 1, 0.9, 1, "a"), (1, None, 2, 0.8, 1, "a")])
    with rs.evaluate_predictions(table, "hr@1", unit="request_id", segments=["city"]) as result:
        assert [(score.value, score.n) for score in result.scores] == [(1, 1)] * 2
        assert {c.check: c.count for c in result.counts}["rows_without_request"] == 1


def test_logits_suit_auc_but_not_log_loss(spark):
    table = frame(spark, ROWS, [(1.7, 1), (-0.3, 0)])
    assert values(rs.evaluate_predictions(table, "roc_auc")) == {"roc_auc": 1}
    with pytest.raises(rs.InputError, match=r"2 rows.*logloss needs probabilities"):
        rs.evaluate_predictions(table, ["roc_auc", "logloss"])


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        ([(3, 4), (2, 2), (math.nan, 5)], "rmse", "1 row with a null, NaN or infinite score"),
        ([(0.3, None)], "mae", "1 row with a null, NaN or infinite label"),
        ([(0.3, 4)], "roc_auc", "not 0 or 1"),
        ([(0.3, 1)], "gauc", "no column 'user_id'"),
    ],
)
def test_unusable_rows_are_refused_with_their_count(spark, rows, metric, message):
    with pytest.raises(rs.InputError, match=message):
        rs.evaluate_predictions(frame(spark, ROWS, rows), metric)


def test_models_are_paired_by_row(spark):
    old, new, rating = np.random.default_rng(0).normal(3, 1, (3, 50))
    table = frame(spark, "old double, new double, label double", zip(old, new, rating, strict=True))
    result = rs.evaluate_predictions(
        table.repartition(2), "mae", scores=["old", "new"], baseline="old"
    )
    test = stats.ttest_rel(abs(new - rating), abs(old - rating))
    [row] = result.comparisons.collect()
    assert (row.p_value, row.diff_low, row.diff_high) == approx(
        (test.pvalue, *test.confidence_interval())
    )


def test_the_calibration_curve_is_mean_label_by_mean_score(spark):
    table = frame(spark, ROWS, [(0.01, 0), (0.01, 0), (0.8, 1), (0.8, 0)])
    curves = rs.evaluate_predictions(table, "logloss").curves.where("curve = 'calibration'")
    assert [(row.x, row.y) for row in curves.collect()] == [(0.01, 0), (0.8, 0.5)]


def test_folds_of_any_type_and_a_null_fold_are_scored_under_one_name(spark):
    scored = [(True, 0.9, 0.1), (False, 0.1, 0.9), (None, 0.5, 0.5)]
    rows = [(fold, 1, label, own[1 - label]) for fold, *own in scored for label in (0, 1)]
    table = frame(spark, "fold boolean, user_id int, label int, score double", rows)
    result = rs.evaluate_predictions(table, "roc_auc")
    assert {s.fold: s.value for s in result.fold_scores} == {"true": 1, "false": 0, None: 0.5}
    with rs.evaluate_predictions(table.dropna(), "hr@1") as ranked:
        assert {p.fold: p.y for p in ranked.points if p.curve == "top_k"} == {"true": 1, "false": 0}


def test_a_model_with_other_days_than_the_baseline_is_compared_only_by_day(spark):
    """The errors are 1 on the first day and 0 on the second, which is the only day of `late`."""
    days = {"old": (1, 2), "same": (1, 2), "late": (2,)}
    rows = [(model, day, 2 - day, 0) for model, own in days.items() for day in own]
    table = frame(spark, "model string, fold int, score double, label double", rows)
    result = rs.evaluate_predictions(table, "mae", baseline="old")
    assert {s.model: (s.value, s.diff) for s in result.scores} == {
        "old": (0.5, None),
        "same": (0.5, 0),
        "late": (0, None),
    }
    assert [s.diff for s in result.fold_scores if s.model == "late"] == [None, 0]


def test_rows_without_items_are_numbered_once_for_all_models(spark):
    rows = spark.range(1000).selectExpr(
        "id div 4 user_id", "int(id % 4 = 0) label", "id up", "-id down"
    )
    held = spark.sparkContext._jsc.getPersistentRDDs
    before = set(held())
    spark.sparkContext.setJobGroup("numbered", "numbered")
    with rs.evaluate_predictions(rows, "mrr", scores=["up", "down"]) as result:
        assert [values(result, model=name)["mrr"] for name in ("up", "down")] == [1 / 4, 1]
    assert rows_read(spark, "numbered") == approx(2000, abs=100)  # once to check, once to number
    assert set(held()) <= before


def test_computed_predictions_are_read_once_and_freed_also_when_refused(spark):
    rows = spark.range(1000).selectExpr("id % 2 label", "id score").repartition(2)
    held = spark.sparkContext._jsc.getPersistentRDDs
    before = set(held())
    spark.sparkContext.setJobGroup("computed", "computed")
    with rs.evaluate_predictions(rows, "roc_auc") as result:
        # Of the 500 x 500 pairs, the positive 2i + 1 outscores the i + 1 negatives up to 2i.
        assert values(result) == approx({"roc_auc": 501 / 1000})
    assert rows_read(spark, "computed") == approx(1000, abs=100)
    with pytest.raises(rs.InputError, match="outside 0 to 1"):
        rs.evaluate_predictions(rows, "logloss")
    assert set(held()) <= before

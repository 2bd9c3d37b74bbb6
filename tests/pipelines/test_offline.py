import statistics
from collections import Counter, defaultdict

import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import recevalspark as rs
from tests import reference
from tests.support import POPULAR, at, events, march

ROWS = [(user, (user * item) % 23) for user in range(30) for item in range(1, 9)]


def expected_ndcg(train, test):
    """`popular` with the seen items left out, for rows of a published split."""
    seen = {(row["user_id"], row["item_id"]) for row in train}
    ranked = reference.by_score(Counter(row["item_id"] for row in train).items())
    truth = defaultdict(dict)
    for row in test:
        if (row["user_id"], row["item_id"]) not in seen:
            truth[row["user_id"]][row["item_id"]] = 1
    return statistics.fmean(
        reference.ranking_metric("ndcg@2", [i for i in ranked if (user, i) not in seen], grades)
        for user, grades in truth.items()
    )


@pytest.mark.parametrize(
    "split", ["method='kfold', folds=3", "method='bootstrap', rounds=2", "method='leave_last_out'"]
)
def test_offline_scores_the_folds_that_split_writes(project, split):
    """The log has no time column, and one job reads it as CSV, the other as Parquet."""
    project.parquet("log.parquet", "user_id item_id", ROWS)
    project.text("log.csv", "user_id,item_id\n" + "".join(f"{u},{i}\n" for u, i in ROWS))
    project.run(
        "split",
        POPULAR,
        march(1),
        set=[f"split={{{split}}}", "interactions={path='log.csv', format='csv'}"],
    )
    project.run("offline", POPULAR, march(1), set=[f"split={{{split}}}"])
    found = {
        row["fold"]: row["value"]
        for row in project.table("offline", "metrics", "metric = 'ndcg@2'")
    }
    sides = {
        fold: [project.table("split", side, f"fold = '{fold}'") for side in ("train", "test")]
        for fold in found
    }
    assert found == approx({fold: expected_ndcg(*both) for fold, both in sides.items()})
    [period] = project.table("offline", "periods", "metric = 'ndcg@2'")
    assert period["fold_mean"] == approx(statistics.fmean(found.values()))
    assert period["fold_std"] == (
        approx(statistics.stdev(found.values())) if len(found) > 1 else None
    )


def promoted(train, users, k):
    return users.crossJoin(train.where("promoted").selectExpr("item_id", "1.0 AS score"))


@pytest.mark.parametrize(
    "model", ["kind='popular'", f"kind='python', function='{__name__}:promoted'"]
)
def test_a_stored_split_keeps_the_columns_that_are_read_later(project, model):
    """Either model lists b alone, since a does not train. Only user 1 then rates b highly."""
    rows = [(1, "a", at(1), 5, "x", False), (2, "a", at(1), 5, "y", False)]
    rows += [(3, "b", at(1), 5, "y", True), (3, "c", at(2), 1, "y", False)]
    rows += [(1, "b", at(2), 5, "x", False), (2, "a", at(2), 5, "y", False)]
    project.parquet("log.parquet", "user_id item_id timestamp relevance shop promoted", rows)
    keys = ["split.method=leave_last_out", f"models.popular={{{model}}}"]
    keys += ["interactions.train_where=promoted", "ranking.min_relevance=4"]
    keys += ["ranking.segments=['shop', 'history']"]
    scores = project.run("offline", POPULAR, set=keys).scores
    found = {s.segment: (s.value, s.n) for s in scores if s.metric == "hr@2"}
    assert found == {"all": (0.5, 2), "history=new": (0.5, 2), "shop=x": (1, 1), "shop=y": (0, 1)}


def test_a_relevance_that_no_event_reaches_is_refused(project):
    rows = [(*row, 10) for row in ROWS]
    project.parquet("log.parquet", "user_id item_id relevance", rows)
    with pytest.raises(rs.InputError, match="min_relevance = 70: the highest relevance is 10"):
        project.run("offline", POPULAR, set=["split.method=holdout", "ranking.min_relevance=70"])


def test_a_split_made_elsewhere_with_lists_for_its_fold(project):
    project.parquet(
        "train.parquet", "user_id item_id relevance", [(1, "a", 5), (2, "a", 5), (2, "b", 5)]
    )
    project.text("test.csv", "user_id,item_id\n1,b\n3,c\n")
    project.parquet(
        "lists.parquet", "user_id fold items", [(3, "given", ["c"]), (1, "other", ["b"])]
    )
    split = (
        "split={method='given', train={path='train.parquet'}, test={path='test.csv', format='csv'}}"
    )
    project.run(
        "offline", POPULAR, set=[split, "models.own={kind='snapshots', path='lists.parquet'}"]
    )
    rows = project.table("offline", "per_user", columns="model, user_id, ndcg_at_2")
    assert [row["ndcg_at_2"] for row in rows] == [0, 1, 1, 0]


def test_a_time_split_ends_on_the_last_ready_day_and_uses_its_first_days_lists(project):
    log = events(days=7)
    project.log(log)
    project.parquet(
        "lists.parquet",
        "user_id day items",
        [(u, march(d), [d - 5]) for u in range(25) for d in (5, 6)],
    )
    keys = [
        "split={train_days=3, test_days=2}",
        "models={own={kind='snapshots', path='lists.parquet'}}",
    ]
    outcome = project.run("offline", POPULAR, set=keys)
    tested = [(user, item) for user, item, time in log if time.day in (5, 6)]
    assert str(outcome.days) == f"{march(5)} to {march(6)}"
    assert outcome.scores[0].value == approx(
        len({u for u, i in tested if i == 0}) / len({u for u, _ in tested})
    )
    assert project.quality("offline", "interactions")["train_rows_read"] == sum(
        2 <= t.day <= 4 for *_, t in log
    )


def test_predictions_by_day_model_and_segment(project):
    rows = [
        (user, time, item % 2 == 0, user % 5 / 5, item % 3 / 3, user % 2)
        for user, item, time in events()
        if time.day != 3
    ]
    project.parquet(
        "scored.parquet",
        "user_id timestamp clicked old new shop",
        [*rows, (1, None, True, 0.5, 0.5, 0)],
    )
    body = """
    [predictions]
    path = "scored.parquet"
    columns = { label = "clicked" }
    scores = { "旧 model" = "old", new = "1 - new" }
    metrics = ["roc_auc", "mae", "mrr"]
    segments = ["shop"]
    baseline = "旧 model"
    batch_days = 2
    """
    plain = project.run(
        "predictions", body, start=march(2), end=march(4), set=["predictions.metrics=['roc_auc']"]
    )
    project.run("predictions", body, start=march(2), end=march(4))

    def auc(days):
        own = [row for row in rows if row[1].day in days and row[5] == 1]
        return approx(roc_auc_score([row[2] for row in own], [1 - row[4] for row in own]))

    where = "model = 'new' AND metric = 'roc_auc' AND segment = 'shop=1'"
    assert [row["value"] for row in project.table("predictions", "metrics", where)] == [
        auc([2]),
        auc([4]),
    ]
    assert [row["value"] for row in project.table("predictions", "periods", where)] == [auc([2, 4])]
    [pooled] = [
        score for score in plain.scores if (score.model, score.segment) == ("new", "shop=1")
    ]
    assert (pooled.value, pooled.folds) == (auc([2, 4]), 2)
    assert pooled.fold_mean == approx((auc([2]).expected + auc([4]).expected) / 2)
    assert {row["n"] for row in project.table("predictions", "metrics", f"day = '{march(3)}'")} == {
        0
    }
    assert {row["curve"] for row in project.table("predictions", "curves")} == {
        "roc",
        "pr",
        "calibration",
        "top_k",
    }
    assert project.quality("predictions", "predictions")["rows_without_time"] == 1


def test_a_night_that_reopens_a_day_pools_only_its_own(project):
    for day in (1, 2):
        project.parquet(
            f"p/ds={march(day)}/a.parquet", "timestamp label score", [(at(day), day, 0)]
        )
    body = """
    [predictions]
    path = "p"
    partition = { column = "ds", late_days = 1 }
    assume_complete = true
    metrics = ["mae"]
    """
    project.run("predictions", body, march(1))
    outcome = project.run("predictions", body, march(2))
    assert [(score.value, score.n, score.fold) for score in outcome.scores] == [(2, 1, None)]
    runs = project.table("predictions", "runs", columns="DISTINCT run_id")
    assert len(runs) == 1


def test_ratings_with_no_time(project):
    project.text("ratings.csv", "label,score\n4,3\n2,2\n5,2\n")
    outcome = project.run(
        "predictions",
        '[predictions]\npath = "ratings.csv"\nformat = "csv"\nmetrics = ["rmse", "mae"]',
        at(1).date(),
    )
    assert [score.value for score in outcome.scores] == approx([(10 / 3) ** 0.5, 4 / 3])

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

import recevalspark as rs
from recevalspark.metrics import areas
from tests.support import frame, values


def spy_on(monkeypatch, name):
    """The sizes of the cells that this function of `areas` is given."""
    sizes, original = [], getattr(areas, name)

    def spy(rows, cell):
        sizes.extend(row["count"] for row in rows.groupBy(*cell).count().collect())
        return original(rows, cell)

    monkeypatch.setattr(areas, name, spy)
    return sizes


def test_searched_areas_and_curves_equal_scikit_learn(spark, monkeypatch):
    """Each fold is a case. Many scores tie with others, and some zeros have a sign."""
    rng, cases = np.random.default_rng(0), {}
    for size in (1, 2, 3, 17, 128, 3000):
        for share in (0, 0.05, 0.5, 0.95, 1):
            label = rng.random(size) < share
            score = rng.normal(label * rng.choice([-9, 0, 1, 9]))
            cases[f"{size} {share}"] = (
                label,
                np.where(rng.random(size) < 0.4, score.round(1), score),
            )
    rows = [
        (name, *row)
        for name, case in cases.items()
        for row in zip(*(x.tolist() for x in case), strict=True)
    ]
    table = frame(spark, "fold string, label boolean, score double", rows)
    searched = spy_on(monkeypatch, "sorted_classes")
    result = rs.evaluate_predictions(table, ["roc_auc", "pr_auc"], curve_points=20)
    assert sum(searched) == len(rows)

    for name, (label, score) in cases.items():
        found = {s.metric: s.value for s in result.fold_scores if s.fold == name}
        if label.all() or not label.any():
            assert found == {"roc_auc": None, "pr_auc": 1 if label.any() else None}
            continue
        expected = [sk.roc_auc_score(label, score), sk.average_precision_score(label, score)]
        assert list(found.values()) == approx(expected, abs=1e-12)
        roc = [p for p in result.points if (p.fold, p.curve) == (name, "roc")]
        assert (roc[-1].x, roc[-1].y, roc[-1].threshold) == (1, 1, score.min())
        for point in roc[1:]:
            above = score >= point.threshold
            assert (point.x, point.y) == approx((above[~label].mean(), above[label].mean()))
        if len(score) == 3000:
            assert 18 <= len(roc) <= 21


@pytest.mark.parametrize(
    ("score", "way"),
    [
        ("0.5", "with_running_totals"),
        ("0.5 + id * 1e-12", "sorted_classes"),
        ("if(id % 10 = 0, id / 1e5, 0.5)", "with_running_totals"),
        ("if(id % 10 < 7, id / 1e5, 0.5)", "with_running_totals"),
    ],
)
def test_bunched_scores_never_fill_one_cell(spark, monkeypatch, score, way):
    sizes = spy_on(monkeypatch, way)
    table = spark.range(20_000).selectExpr(f"double({score}) AS score", "int(id % 3 = 0) AS label")
    rows = table.collect()
    expected = sk.roc_auc_score([row.label for row in rows], [row.score for row in rows])
    assert values(rs.evaluate_predictions(table, "roc_auc")) == approx(
        {"roc_auc": expected}, abs=1e-9
    )
    assert max(sizes) < 20_000 / 5

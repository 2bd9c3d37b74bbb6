"""Metrics over rows of label and score. Each gives one row's numerator and denominator."""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from recevalspark.metrics.names import Registry

POINTWISE = Registry()
CLIP = 1e-15

type Fraction = tuple[Column, Column]


@dataclass(frozen=True)
class Prediction:
    label: Column
    score: Column
    positive: Column
    """1 where the score is at least the threshold, else 0."""


@POINTWISE.define("accuracy", "classes")
def accuracy(row: Prediction) -> Fraction:
    """(TP + TN) / rows."""
    return (row.positive == row.label).cast("int"), F.lit(1)


@POINTWISE.define("precision", "classes")
def precision(row: Prediction) -> Fraction:
    """TP / (TP + FP)."""
    return row.positive * row.label, row.positive


@POINTWISE.define("recall", "classes")
def recall(row: Prediction) -> Fraction:
    """TP / (TP + FN)."""
    return row.positive * row.label, row.label


@POINTWISE.define("f1", "classes")
def f1(row: Prediction) -> Fraction:
    """2TP / (2TP + FP + FN)."""
    return 2 * row.positive * row.label, row.positive + row.label


@POINTWISE.define("logloss", "classes", "probabilities", good=-1)
def log_loss(row: Prediction) -> Fraction:
    """The mean of -ln(the probability given to the true class), which is at least `CLIP`."""
    likelihood = F.when(row.label == 1, row.score).otherwise(1 - row.score)
    return -F.log(F.greatest(likelihood, F.lit(CLIP))), F.lit(1)


@POINTWISE.define("rmse", "root", good=-1)
def root_mean_squared_error(row: Prediction) -> Fraction:
    return (row.score - row.label) * (row.score - row.label), F.lit(1)


@POINTWISE.define("mae", good=-1)
def mean_absolute_error(row: Prediction) -> Fraction:
    return F.abs(row.score - row.label), F.lit(1)


@POINTWISE.define("calibration", good=0)
def calibration(row: Prediction) -> Fraction:
    """The mean score over the mean label. 1 is best."""
    return row.score, row.label

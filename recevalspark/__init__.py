"""Tells a recommender team which model deserves to ship.

Names load on first use, so that a serving process can call `bucket` without importing Spark.
"""

lazy from recevalspark.errors import InputError, NotReady
lazy from recevalspark.metrics.accuracy import Hits, ranking_metric
lazy from recevalspark.metrics.predictions import evaluate_predictions
lazy from recevalspark.metrics.ranking import evaluate_ranking
lazy from recevalspark.online.arms import Mean, Ratio, compare_arms
lazy from recevalspark.online.assignment import assign_users, bucket_column
lazy from recevalspark.online.blend import blend_lists
lazy from recevalspark.pipelines.jobs import run
lazy from recevalspark.serving.draft import team_draft
lazy from recevalspark.serving.layers import Experiment, Layer, assign, bucket, load_layers
lazy from recevalspark.splits.hashed import Bootstrap, HoldOut, KFold
lazy from recevalspark.splits.last import LeaveLastOut
lazy from recevalspark.splits.temporal import Replay, TimeSplit
lazy from recevalspark.store.load import load

__version__ = "0.1.0"
__all__ = [
    "Bootstrap",
    "Experiment",
    "Hits",
    "HoldOut",
    "InputError",
    "KFold",
    "Layer",
    "LeaveLastOut",
    "Mean",
    "NotReady",
    "Ratio",
    "Replay",
    "TimeSplit",
    "assign",
    "assign_users",
    "blend_lists",
    "bucket",
    "bucket_column",
    "compare_arms",
    "evaluate_predictions",
    "evaluate_ranking",
    "load",
    "load_layers",
    "ranking_metric",
    "run",
    "team_draft",
]

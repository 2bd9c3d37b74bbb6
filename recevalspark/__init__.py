"""Tells a recommender team which model deserves to ship.

Names load on first use, so that a serving process can call `bucket` without importing Spark.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": ["InputError", "NotReady"],
    "metrics.accuracy": ["Hits", "ranking_metric"],
    "metrics.predictions": ["evaluate_predictions"],
    "metrics.ranking": ["evaluate_ranking"],
    "online.arms": ["Mean", "Ratio", "compare_arms"],
    "online.assignment": ["assign_users", "bucket_column"],
    "online.blend": ["blend_lists"],
    "pipelines.jobs": ["run"],
    "serving.draft": ["team_draft"],
    "serving.layers": ["Experiment", "Layer", "assign", "bucket", "load_layers"],
    "splits.hashed": ["Bootstrap", "HoldOut", "KFold"],
    "splits.last": ["LeaveLastOut"],
    "splits.temporal": ["Replay", "TimeSplit"],
    "store.load": ["load"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__

"""A user's own model: a function of (train, users, k) that returns lists."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

from pyspark.sql import DataFrame

from recevalspark.errors import InputError
from recevalspark.frames import require, union
from recevalspark.models.task import Task

type Recommender = Callable[[DataFrame, DataFrame, int], DataFrame]


def load_function(reference: str) -> Recommender:
    """Import `module:function`, looking in the working directory too."""
    module, _, name = reference.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        function: Recommender = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load {reference}: {error}. Put the module in the working directory or on "
            "PYTHONPATH, or ship it with --py-files."
        ) from None
    return function


def python_model(task: Task, function: Recommender) -> DataFrame:
    """Call the function once for each fold, with that fold's training rows and no others."""
    lists = []
    for part in task.parts():
        result = function(part.train, part.users.select("user_id"), task.k)
        require(result, ["user_id"], f"The result of {function.__name__}")
        lists.append(result.withColumns(part.keys))
    return union(lists) if lists else task.no_lists()

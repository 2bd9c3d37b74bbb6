"""Each configured model's lists for a set of folds."""

from dataclasses import dataclass, field, replace
from functools import cache

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.config import models as configs
from recevalspark.errors import InputError
from recevalspark.frames import has, present, quoted
from recevalspark.metrics.arguments import model_names
from recevalspark.metrics.lists import SHAPES
from recevalspark.metrics.segments import as_text
from recevalspark.models.als import als
from recevalspark.models.item_knn import item_knn
from recevalspark.models.popular import popular, random
from recevalspark.models.python import load_function, python_model
from recevalspark.models.snapshots import Snapshots
from recevalspark.models.task import Lists, Task
from recevalspark.pipelines.context import Run, counts_of
from recevalspark.records import Count
from recevalspark.sources.days import Span
from recevalspark.sources.inputs import Input
from recevalspark.splits.folds import Folds


@dataclass
class ModelLists:
    lists: dict[str, Lists] = field(default_factory=dict)
    fallbacks: dict[str, Lists] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    """The k of the built-in models, which list more where seen items will leave."""
    logged: dict[str, DataFrame] = field(default_factory=dict)
    """For each model of a snapshot, the lists that must exist on a day with truth."""
    snapshots: list[DataFrame] = field(default_factory=list)
    """Each table of lists once, however many models it holds."""
    counts: list[Count] = field(default_factory=list)


def model_lists(run: Run, task: Task) -> ModelLists:
    found, only = ModelLists(), run.request.only_models
    fallback = cache(lambda: popular(task))
    for key, spec in run.config.models.items():
        named: dict[str, Lists] = {}
        if isinstance(spec, configs.SnapshotModel):
            named = _snapshots(run, key, spec, task, found)
        elif only is None or key in only:
            k = spec.k or task.k
            lists = _train(run, spec, replace(task, k=k))
            if not isinstance(spec, configs.PythonModel):
                found.lengths[key] = k
            named = {key: run.publisher.keep(lists) if isinstance(lists, DataFrame) else lists}
        for name, lists in named.items():
            if name in found.lists:
                raise InputError(f"Two models are named {name!r}. Rename one.")
            if only is None or name in only:
                found.lists[name] = lists
                if spec.fallback:
                    found.fallbacks[name] = fallback()
            else:
                run.left_out.add(name)
    return found


def _train(run: Run, spec: configs.TrainedModel, task: Task) -> Lists:
    match spec:
        case configs.PopularModel():
            return popular(task)
        case configs.RandomModel():
            return random(task, spec.seed)
        case configs.KnnModel():
            return item_knn(task, spec.neighbours, spec.max_history)
        case configs.AlsModel():
            parameters = spec.model_dump(include={"implicit", "rank", "alpha", "seed"})
            parameters |= {"maxIter": spec.iterations, "regParam": spec.regularization}
            return als(task, run.publisher.scratch(), **parameters)
        case configs.PythonModel():
            return python_model(task, load_function(spec.function))


def _snapshots(
    run: Run, key: str, spec: configs.SnapshotModel, task: Task, found: ModelLists
) -> dict[str, Lists]:
    """One model, or one for each value of a `model` column."""
    only, folds, unit = run.request.only_models, task.folds, run.config.ranking.unit
    source = run.input(f"models.{key}", spec, _widest(spec, folds))
    if only is not None and key not in only and not source.has("model"):
        return {}
    per_request = unit == "request_id"
    clocks = ["timestamp"] * per_request + ["generated_at", "day"]
    clock = source.first_of(*clocks) or ("timestamp" if per_request else None)
    source.require_clock_for_partitions(clock)
    snapshots = Snapshots(clock, run.calendar, spec.day_offset, spec.max_age_days, per_request)

    # Yesterday's models are expected today too. Otherwise a late one would just go missing.
    earlier = int(bool(clock) and source.has("model") and not per_request)
    read_days = (
        snapshots.made_on(snapshots.serving_days(folds)).with_history(earlier) if clock else None
    )
    if earlier:
        source = run.input(source.name, spec, read_days)

    columns = [unit, *task.by, *_shape(source), *filter(None, [clock])]
    optional = ["model"] if clock else ["model", "fold"]
    only_days = read_days if clock == "day" else None
    if only_days and run.replayed and spec.is_text and not spec.partition:
        # Text is parsed whole, whichever days are wanted of it.
        only_days = snapshots.made_on(run.replayed).with_history(earlier)
    log = run.once(
        (source, only_days),
        lambda: run.log(source, source.read(columns, optional, only_days=only_days), [], clock),
    )
    rows = log.rows(read_days)
    rows = rows.select(quoted([*columns, *present(rows, optional)]))
    lists = snapshots.by_fold(as_text(rows, task.by, source.name), task)

    for index, fold in enumerate(folds.names):
        days = read_days and snapshots.made_on(snapshots.serving_days(folds, index))
        found.counts += counts_of(source.name, log.counts(days), fold)
    named = model_names(rows) if has(rows, "model") else []
    models = {name: lists.where(F.col("model") == name) for name in named} or {key: lists}
    found.snapshots.append(lists)
    found.logged |= dict.fromkeys(models, lists) if per_request else models
    return {**models}


def _widest(spec: configs.SnapshotModel, folds: Folds) -> Span | None:
    """The days of every list that could matter, whichever column turns out to date them."""
    if not folds.tested_days:
        return None
    by_time = "generated_at" in spec.columns or "day" not in spec.columns
    return folds.tested_span.with_history(max(spec.day_offset, spec.max_age_days * by_time))


def _shape(source: Input) -> list[str]:
    shape = next(filter(source.has, SHAPES), "score")
    return [shape] if shape == "items" else ["item_id", shape]

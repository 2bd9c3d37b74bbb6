"""Checks the frames that `evaluate_ranking` is given, and brings them to one form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark import limits
from recevalspark.errors import InputError
from recevalspark.frames import has, present, quoted, require
from recevalspark.metrics.lists import standard_lists
from recevalspark.metrics.segments import as_text
from recevalspark.models.task import Lists, SharedLists
from recevalspark.sources.ids import aligner, with_ids
from recevalspark.splits.folds import Training

type Recs = Lists | Mapping[str, Lists]


@dataclass(frozen=True)
class Frames:
    """Lists, truth and training rows whose ids can be joined."""

    models: dict[str, Lists]
    fallbacks: dict[str, Lists]
    truth: DataFrame
    training: Training | None

    @classmethod
    def of(
        cls,
        recs: Recs,
        fallbacks: Mapping[str, Lists],
        truth: DataFrame,
        train: DataFrame | Training | None,
        unit: str,
        by: Sequence[str],
    ) -> Frames:
        require(truth, ["user_id", "item_id", unit], "The truth")
        truth = as_text(with_ids(truth, "the truth"), by, "The truth")
        scope = [*present(truth, ["fold"]), *by]

        def standard(name: str, lists: Lists) -> Lists:
            what = "The list table" if name == "model" else f"The list table of {name}"
            if isinstance(lists, SharedLists):
                return lists
            if has(lists, "fold") and not has(truth, "fold"):
                raise InputError(f"{what} has a fold column, so the truth needs one too.")
            key = unit if has(lists, unit) else "user_id"
            return standard_lists(as_text(lists, by, what), [key, *scope], what)

        models = {name: standard(name, lists) for name, lists in _named(recs).items()}
        spares = {name: standard(name, lists) for name, lists in fallbacks.items()}
        training = _training(train, scope, by)
        every = [*models.values(), *spares.values()]
        frames = [lists.frame if isinstance(lists, SharedLists) else lists for lists in every]
        align = aligner([*frames, truth, *([training.rows] if training else [])])
        return cls(
            {name: _changed(lists, align) for name, lists in models.items()},
            {name: _changed(lists, align) for name, lists in spares.items()},
            align(truth),
            training and training.changed(align),
        )


def model_names(lists: DataFrame) -> list[str]:
    model = F.col("model").cast("string")
    names = [row[0] for row in lists.select(model).distinct().take(limits.MODELS + 1)]
    limits.check("Values of the model column", len(names), limits.MODELS, "Check that column.")
    if None in names:
        raise InputError(
            "Some lists have no value in the model column. Fill it, or leave them out."
        )
    return sorted(names)


def _named(recs: Recs) -> Mapping[str, Lists]:
    if isinstance(recs, Mapping):
        named = recs
    elif isinstance(recs, SharedLists) or not has(recs, "model"):
        named = {"model": recs}
    else:
        named = {
            name: recs.where(F.col("model").cast("string") == name) for name in model_names(recs)
        }
    if not named:
        raise InputError("There is no model to evaluate. Give at least one frame of lists.")
    return named


def _training(
    train: DataFrame | Training | None, scope: Sequence[str], by: Sequence[str]
) -> Training | None:
    if train is None or isinstance(train, Training):
        return train
    require(train, ["user_id", "item_id", *by], "train")
    rows = train.select(quoted(present(train, ["user_id", "item_id", *scope])))
    return Training(as_text(with_ids(rows, "train"), by, "train").dropna())


def _changed(lists: Lists, change: Callable[[DataFrame], DataFrame]) -> Lists:
    if isinstance(lists, SharedLists):
        return replace(lists, frame=change(lists.frame))
    return change(lists)

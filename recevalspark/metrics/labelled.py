"""Rows of label and score, brought to one form and checked in one pass."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from recevalspark.errors import InputError
from recevalspark.frames import collect_by_fold, has, present, quoted, require, types
from recevalspark.metrics.names import Metric
from recevalspark.metrics.segments import as_text, group_keys, in_segments
from recevalspark.sources.ids import IDS, complain_about, rows_without, with_ids
from recevalspark.sources.values import number

MISSING_IDS = {rows_without(name): name for name in IDS}


def standard_rows(
    frame: DataFrame, scores: Mapping[str, str], segments: Sequence[str], is_long: bool
) -> DataFrame:
    """A row for each model's prediction. `_row` says which input row it came from.

    Where `is_long`, the `model` column says whose each score is.
    """
    require(frame, ["label", *scores.values()], "The predictions table")
    kinds = types(frame)

    def double(name: str) -> Column:
        return number(name, kinds[name.lower()], complain_about(f"Column {name}"))

    def named(model: str) -> Column:
        return F.coalesce(F.col("model").cast("string"), F.lit(model)) if is_long else F.lit(model)

    models = [
        F.struct(named(model).alias("model"), double(name).alias("score"))
        for model, name in scores.items()
    ]
    rows = as_text(
        with_ids(frame.drop("items"), "the predictions"), segments, "The predictions table"
    ).select(
        *quoted([*present(frame, [*IDS, "fold"]), *segments]),
        double("label").alias("label"),
        (double("weight") if has(frame, "weight") else F.lit(1.0)).alias("weight"),
        F.array(*models).alias("_models"),
    )
    if len(models) == 1:
        return (
            rows.select("*", F.col("_models")[0].alias("_one"))
            .select("*", "_one.*")
            .drop("_models", "_one")
        )
    # Only intervals read `_row`, and all they need of it is that it tells rows apart.
    rows = rows.withColumn("_row", F.monotonically_increasing_id())
    return rows.select("*", F.inline("_models")).drop("_models")


def census(rows: DataFrame, models: Sequence[str], segments: Sequence[str]) -> list[Row]:
    """The number of rows, and of each kind of unusual row, by fold, model and segment."""
    unusable = "({0} IS NULL OR NOT abs({0}) < double('inf'))".format
    tests = {
        "bad_score": unusable("score"),
        "bad_label": unusable("label"),
        "bad_weight": f"{unusable('weight')} OR weight < 0",
        "weighted": "weight != 1",
        "not_classes": "label NOT IN (0D, 1D)",
        "not_probabilities": "score < 0 OR score > 1",
    }
    for check, name in MISSING_IDS.items():
        tests[check] = f"{name} IS NULL" if has(rows, name) else "false"
    # Unlike `count_if`, a filter leaves the count alone for all the usual rows.
    checks = [F.expr(f"count(*) FILTER (WHERE {sql}) AS {name}") for name, sql in tests.items()]
    rows = in_segments(rows, segments)
    groups, fixed = group_keys(rows, models, segments)
    counts = rows.groupBy(groups).agg(F.count("*").alias("rows"), *checks).where("rows > 0")
    return collect_by_fold(counts.select("*", *fixed))


def refuse_unusable(overall: Sequence[Row], metrics: Sequence[Metric]) -> None:
    remedy = "Leaving such rows out would flatter a model: fill them, or filter them on purpose."
    problems = {
        "bad_score": f"a null, NaN or infinite score. {remedy}",
        "bad_label": f"a null, NaN or infinite label. {remedy}",
        "bad_weight": "a weight that is missing or negative. Give each row a weight of 0 or more.",
    }
    for metric in reversed(metrics):
        if metric.needs("classes"):
            problems["not_classes"] = (
                f"a label that is not 0 or 1, and {metric.label} needs classes. "
                'Make them, as in columns.label = "rating >= 4", or with withColumn in Python.'
            )
        if metric.needs("probabilities"):
            problems["not_probabilities"] = (
                f"a score outside 0 to 1, and {metric.label} needs probabilities. "
                "If they are logits, convert them with 1 / (1 + exp(-score))."
            )
    for model in sorted({row.model for row in overall}):
        for check, problem in problems.items():
            if count := sum(row[check] for row in overall if row.model == model):
                rows = "1 row" if count == 1 else f"{count:,} rows"
                raise InputError(f"Model {model!r} has {rows} with {problem}")

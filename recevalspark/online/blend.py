"""Blends whole tables of lists, by calling the code that a serving process calls."""

from collections.abc import Mapping
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError
from recevalspark.frames import refuse, types
from recevalspark.metrics.arrays import FAULTS, as_arrays
from recevalspark.metrics.lists import standard_lists
from recevalspark.serving.draft import team_draft
from recevalspark.sources.ids import aligner


def blend_lists(lists: Mapping[str, DataFrame], key: str, length: int = 10) -> DataFrame:
    """Rows of `user_id`, `request_id`, `rank`, `item_id` and `team`.

    A user's request id, which is also the key of the draft, is `KEY:USER`. This is a Python UDF,
    so the executors need the package.
    """
    if len(lists) < 2:
        raise InputError("blend_lists needs two or more tables of lists.")
    teams = list(lists)
    frames = [
        standard_lists(lists[team], ["user_id"], f"The list table of {team}") for team in teams
    ]
    align = aligner(frames)
    arrays = [
        _ranked(align(frame), team, f"_{i}")
        for i, (team, frame) in enumerate(zip(teams, frames, strict=True))
    ]
    users = reduce(lambda left, right: left.join(right, "user_id", "full"), arrays)

    def draft(request: str, *rankings: list[object] | None) -> list[tuple[object, str | None]]:
        known = {team: items or [] for team, items in zip(teams, rankings, strict=True)}
        return team_draft(known, request, length)

    kind = types(users)["_0"]
    assert isinstance(kind, T.ArrayType)
    slot = T.StructType().add("item_id", kind.elementType).add("team", T.StringType())
    request = F.concat(F.lit(f"{key}:"), F.col("user_id").cast("string"))
    blend = F.udf(draft, T.ArrayType(slot), useArrow=False)(request, *users.columns[1:])
    return users.select(
        "user_id", request.alias("request_id"), F.posexplode(blend).alias("place", "slot")
    ).select("user_id", "request_id", (F.col("place") + 1).alias("rank"), "slot.*")


def _ranked(lists: DataFrame, team: str, name: str) -> DataFrame:
    arrays = as_arrays(lists.where(F.col("user_id").isNotNull()), ["user_id"], None)
    fault = F.array(*map(F.lit, FAULTS))[F.col("fault")]
    refusal = refuse(f"Team {team} gives user ", F.col("user_id"), " ", fault)
    items = F.when(F.col("fault").isNull(), F.array_compact("items")).otherwise(refusal)
    return arrays.select("user_id", items.alias(name))

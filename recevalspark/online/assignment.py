"""`serving.layers` as Spark expressions, and an audit of what they assign."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import col, require, types
from recevalspark.records import Check
from recevalspark.serving.layers import BUCKETS, HEX_DIGITS, Experiment, Layer
from recevalspark.sources.ids import as_id, complain_about
from recevalspark.stats.inference import chi_square

ALARM = 0.001
"""A check of mechanics fails below this p-value."""


def bucket_column(salt: str, unit: Column | str) -> Column:
    """`bucket(salt, unit)` for a column of integers or text."""
    text = (col(unit) if isinstance(unit, str) else unit).cast("string")
    digest = F.sha2(F.concat(F.lit(f"{salt}:"), text), 256)
    return (F.conv(F.substring(digest, 1, HEX_DIGITS), 16, 10).cast("long") % BUCKETS).cast("int")


def assign_users(users: DataFrame, layers: Sequence[Layer], unit: str = "user_id") -> DataFrame:
    """A row for each user and layer, with `bucket`; `experiment` and `arm` are null outside any."""
    require(users, [unit], "The users table")
    ids = users.withColumn(unit, as_id(col(unit), types(users)[unit.lower()], complain_about(unit)))
    buckets = {f"_bucket{i}": bucket_column(layer.name, unit) for i, layer in enumerate(layers)}
    places = [_place(layer, F.col(name), unit) for layer, name in zip(layers, buckets, strict=True)]
    rows = ids.withColumns(buckets).select("*", F.inline(F.array(*places)))
    return rows.drop(*buckets)


def _place(layer: Layer, bucket: Column, unit: str) -> Column:
    experiment = arm = F.lit(None).cast("string")
    for each in layer.experiments:
        inside = bucket.between(each.buckets[0], each.buckets[1] - 1)
        experiment = F.when(inside, each.name).otherwise(experiment)
        arm = F.when(inside, _arm(each, bucket_column(layer.arm_salt(each), unit))).otherwise(arm)
    fields = {"layer": F.lit(layer.name), "bucket": bucket, "experiment": experiment, "arm": arm}
    return F.struct(*(value.alias(name) for name, value in fields.items()))


def _arm(experiment: Experiment, bucket: Column) -> Column:
    """A look-up table names the hash once, where a chain of comparisons would compute it again."""
    owners = [
        F.array_repeat(F.lit(arm), round(share * BUCKETS))
        for arm, share in experiment.shares.items()
    ]
    return F.concat(*owners)[bucket]


def audit(assignments: DataFrame, layers: Sequence[Layer]) -> list[Check]:
    """Balance in each experiment, exclusion in each layer, independence of each pair of layers."""
    codes = {
        (layer.name, *cell): (index, code)
        for index, layer in enumerate(layers)
        for code, cell in enumerate(_shares(layer))
    }
    code = F.lit(None).cast("int")
    for (layer, experiment, arm), (_, number) in codes.items():
        here = F.col("experiment").eqNullSafe(F.lit(experiment)) & F.col("arm").eqNullSafe(
            F.lit(arm)
        )
        code = F.when((F.col("layer") == layer) & here, number).otherwise(code)
    coded = assignments.select("user_id", "layer", code.alias("code"))
    cells, counts = [], []
    for index, each in enumerate(layers):
        inside = F.col("layer") == each.name
        cells.append(F.max(F.when(inside, F.col("code"))).alias(f"c{index}"))
        counts.append(F.count_if(inside).alias(f"n{index}"))
    users = coded.groupBy("user_id").agg(*cells, *counts)
    # A layer paired with itself tallies its cells against the number of rows that a user has in it.
    pairs = [(i, i) for i in range(len(layers))] + list(combinations(range(len(layers)), 2))
    structs = ", ".join(
        f"struct({i} AS i, {j} AS j, c{i} AS a, int({'n' if i == j else 'c'}{j}) AS b)"
        for i, j in pairs
    )
    tables: dict[tuple[int, int], Counter[tuple[int, int]]] = {pair: Counter() for pair in pairs}
    for row in users.selectExpr(f"inline(array({structs}))").groupBy(*"ijab").count().collect():
        tables[row.i, row.j][row.a, row.b] = row["count"]
    checks = [*_within(layer, tables[i, i]) for i, layer in enumerate(layers)]
    return checks + [_across(layers[i], layers[j], tables[i, j]) for i, j in pairs if i != j]


def _shares(layer: Layer) -> dict[tuple[str | None, str | None], float]:
    """The expected share of users in each (experiment, arm), and in none."""
    shares: dict[tuple[str | None, str | None], float] = {
        (each.name, arm): share * (each.buckets[1] - each.buckets[0]) / BUCKETS
        for each in layer.experiments
        for arm, share in each.shares.items()
    }
    return shares | {(None, None): max(1 - sum(shares.values()), 0.0)}


def sample_ratio(subject: str, counts: dict[str, int], weights: dict[str, float]) -> Check:
    observed = [counts.get(arm, 0) for arm in weights]
    statistic, p = chi_square(observed, list(weights.values()), len(weights) - 1)
    detail = ", ".join(f"{arm} {count:,}" for arm, count in zip(weights, observed, strict=True))
    return Check(subject, "sample_ratio", statistic, p, p >= ALARM, detail)


def _within(layer: Layer, table: Counter[tuple[int, int]]) -> Iterator[Check]:
    cells = list(_shares(layer))
    for each in layer.experiments:
        counts: Counter[str] = Counter()
        for (code, _), users in table.items():
            experiment, arm = cells[code]
            if arm and experiment == each.name:
                counts[arm] += users
        yield sample_ratio(layer.arm_salt(each), counts, each.shares)
    twice = sum(users for (_, rows), users in table.items() if rows > 1)
    detail = f"{twice:,} of {table.total():,} users have more than one place"
    yield Check(layer.name, "exclusion", twice, None, not twice, detail)


def _across(one: Layer, other: Layer, table: Counter[tuple[int, int]]) -> Check:
    rows: Counter[int] = Counter()
    columns: Counter[int] = Counter()
    for (a, b), users in table.items():
        rows[a] += users
        columns[b] += users
    cells = list(product(rows, columns))
    expected = [rows[a] * columns[b] for a, b in cells]
    df = (len(rows) - 1) * (len(columns) - 1)
    statistic, p = chi_square([table[cell] for cell in cells], expected or [1], df)
    detail = f"{len(rows)} by {len(columns)} cells"
    return Check(f"{one.name} x {other.name}", "independence", statistic, p, p >= ALARM, detail)

"""How a user's hits are kept: as bits of one number where they fit, and as arrays otherwise.

Spark gathers bits in generated code, which takes half the time of collecting an array.
"""

from dataclasses import dataclass

from pyspark.sql import DataFrame

BASELINE_HITS = "_baseline_hits"
"""The `_hits` of the baseline for the same user, where all models share one truth."""

_BITS = 63
_COUNT = "int(count(*))"


@dataclass(frozen=True)
class HitColumns:
    depth: int | None
    """How far down the lists any metric looks; None for all the way."""
    graded: bool

    @property
    def names(self) -> list[str]:
        """All that an accuracy metric can depend on."""
        return ["n_relevant", "_hits", *["grades"] * self.graded]

    @property
    def _as_bits(self) -> bool:
        return not self.graded and self.depth is not None and self.depth <= _BITS

    def aggregates(self, position: str) -> list[str]:
        """SQL for `names`, over a user's relevant items. An unlisted one has `position` 0."""
        if self._as_bits:
            hits = f"bit_or(shiftleft(1L, coalesce({position}, 0))) & ~1"
        elif self.graded:
            entries = f"collect_list(struct({position} AS position, grade))"
            hits = f"sort_array(filter({entries}, entry -> entry.position > 0))"
        else:
            hits = f"sort_array(array_remove(collect_list({position}), 0))"
        best_grades = f"slice(sort_array(collect_list(grade), false), 1, {self.depth or _COUNT})"
        columns = [_COUNT, hits, *[best_grades] * self.graded]
        return [f"{sql} AS {name}" for sql, name in zip(columns, self.names, strict=True)]

    def unpacked(self, rows: DataFrame) -> DataFrame:
        """Add the hits' `positions` in ascending order, and their `gains` where graded."""
        if self.graded:
            return rows.selectExpr("*", "_hits.position AS positions", "_hits.grade AS gains")
        set_bits = f"filter(sequence(1, {self.depth}), bit -> getbit(_hits, bit) = 1)"
        return rows.selectExpr("*", f"{set_bits if self._as_bits else '_hits'} AS positions")

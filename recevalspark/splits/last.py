"""Leave-last-out, the usual protocol of papers."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.frames import col, count_if, quote, refuse, require, types
from recevalspark.sources.days import event_order
from recevalspark.splits.folds import CELL, TEST, TRAIN, Folds
from recevalspark.splits.hashed import row_chance

_TIED = TRAIN - 1
"""The cell of a user's last event but one, where it has the same time as their last."""


@dataclass(frozen=True)
class LeaveLastOut:
    """Test on each user's last event and train on the rest, other users' later events included.

    Among events that tie for last, the highest `tie_break` is last; then a seeded hash decides.
    """

    tie_break: str | None = None
    seed: int = 0

    def split(self, log: DataFrame) -> Folds:
        time = _time(log)
        order = [time]
        if self.tie_break:
            require(log, [self.tie_break], "The log")
            if isinstance(types(log)[self.tie_break.lower()], T.StringType):
                order.append(F.expr(f"try_cast({quote(self.tie_break)} AS decimal(38, 10))"))
            order.append(col(self.tie_break))
        order.append(row_chance(log, self.seed))
        latest = Window.partitionBy("user_id").orderBy(*(key.desc_nulls_last() for key in order))
        place = F.row_number().over(latest)
        is_tied = (place == 2) & (F.lag(time).over(latest) == time)
        cell = F.when(place == 1, TEST).when(is_tied, _TIED).otherwise(TRAIN)
        return Folds(
            log.withColumn(CELL, cell),
            ["last"],
            lambda cell, _: cell != TEST,
            counter=_counts,
            shuffles=True,
        )


def _counts(rows: DataFrame) -> dict[str, int]:
    time, cell = _time(rows), F.col(CELL)
    first_test = rows.where(cell == TEST).agg(F.min(time).alias("_first_test"))
    checks = count_if(
        users_tied_for_last=cell == _TIED,
        train_rows_from_the_future=(cell != TEST) & (time > F.col("_first_test")),
    )
    return rows.crossJoin(first_test).agg(*checks).collect()[0].asDict()


def _time(log: DataFrame) -> Column:
    """As text, 999999999 would come after 1000000000."""
    time = event_order(log)
    if not isinstance(log.select(time).schema[0].dataType, T.StringType):
        return time
    problem = "' is neither a number nor an ISO time. Convert that column with to_timestamp."
    return F.coalesce(
        F.when(time.rlike(r"^\d+(\.\d+)?$"), time.cast("double")),
        F.try_to_timestamp(time).cast("double"),
        F.when(time != "", refuse("The time '", time, problem)),
    )

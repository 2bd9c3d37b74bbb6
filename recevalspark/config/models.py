"""`[models.NAME]`: where each model's lists come from."""

from typing import Annotated, Literal

from pydantic import Field

from recevalspark import limits
from recevalspark.sources.spec import Source
from recevalspark.spec import Spec


class _Model(Spec):
    fallback: Literal["popular"] | None = None


class _Trained(_Model):
    k: int | None = Field(default=None, ge=1, le=limits.CUTOFF)
    """The length of its lists; by default the deepest cut-off of the metrics."""


class PopularModel(_Trained):
    kind: Literal["popular"]


class RandomModel(_Trained):
    kind: Literal["random"]
    seed: int = 0


class KnnModel(_Trained):
    kind: Literal["item_knn"]
    neighbours: int = Field(default=50, ge=1, le=limits.CUTOFF)
    max_history: int = Field(default=100, ge=1, le=limits.CUTOFF)


class AlsModel(_Trained):
    kind: Literal["als"]
    implicit: bool = True
    rank: int = Field(default=16, ge=1, le=1024)
    iterations: int = Field(default=10, ge=1, le=30)
    regularization: float = Field(default=0.1, ge=0)
    alpha: float = Field(default=10.0, ge=0)
    seed: int = 0


class PythonModel(_Trained):
    kind: Literal["python"]
    function: str = Field(pattern=r"^[\w.]+:\w+$")


class SnapshotModel(_Model, Source):
    kind: Literal["snapshots"]
    day_offset: int = Field(default=0, ge=0, le=limits.DAYS)
    max_age_days: int = Field(default=1, ge=1, le=366)


TrainedModel = PopularModel | RandomModel | KnnModel | AlsModel | PythonModel
Model = Annotated[TrainedModel | SnapshotModel, Field(discriminator="kind")]

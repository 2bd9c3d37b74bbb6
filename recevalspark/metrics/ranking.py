"""`evaluate_ranking`: lists and truth in, per-user values and their summary out."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.errors import InputError, suggestion
from recevalspark.frames import cached, has, present, quoted, refusals, union
from recevalspark.metrics import segments as segmenting
from recevalspark.metrics.accuracy import ACCURACY
from recevalspark.metrics.arguments import Frames, Recs
from recevalspark.metrics.arrays import FAULTS
from recevalspark.metrics.catalogue import EXPOSURE, PER_LIST, Catalogue
from recevalspark.metrics.estimates import check_baseline
from recevalspark.metrics.heap import UNSETTLED
from recevalspark.metrics.hits import BASELINE_HITS, HitColumns
from recevalspark.metrics.lists import defects, row_checks
from recevalspark.metrics.mismatch import check_ids
from recevalspark.metrics.names import Metric, parse
from recevalspark.metrics.outcomes import OutcomePlan
from recevalspark.metrics.patterns import hit_patterns, paired_patterns, with_values
from recevalspark.metrics.results import Result
from recevalspark.metrics.seen import SEEN_CHECKS, lost_to_seen
from recevalspark.metrics.summaries import LIST_CHECKS, Summariser, Tally, precision_recall_by_k
from recevalspark.metrics.truth import (
    naming_model,
    of_served_requests,
    relevant_events,
    unusable_rows,
)
from recevalspark.models.task import Lists, SharedLists
from recevalspark.records import Count, Point, Score
from recevalspark.splits.folds import Training

RANKING = ChainMap(ACCURACY, PER_LIST, EXPOSURE)

_FEW_PATTERNS = 20_000
"""So few are summed in one task, which is quicker than a shuffle for each question about them."""


def evaluate_ranking(
    recs: Recs,
    truth: DataFrame,
    metrics: str | Iterable[str],
    *,
    min_relevance: float | None = None,
    train: DataFrame | Training | None = None,
    exclude_seen: bool = False,
    baseline: str | None = None,
    segments: Sequence[str] = (),
    by: Sequence[str] = (),
    unit: str = "user_id",
    categories: DataFrame | None = None,
    fallbacks: Mapping[str, Lists] | None = None,
    lengths: Mapping[str, int] | None = None,
    own_truth: bool = False,
) -> Ranking:
    """Score lists against what users went on to do.

    `recs` is one frame of lists or several by name; a `model` column gives one model per value.
    `truth` has `user_id`, `item_id` and maybe `relevance`, `fold` and segment columns. `by` names
    columns that lists and truth share, such as a surface. `train` is needed by `exclude_seen` and
    by the metrics of popularity. `fallbacks` serve the users whom the named models cannot.
    `lengths` cuts the named models' lists, once seen items have left them.
    With `own_truth`, each model is scored on the truth rows whose `model` column names it.
    """
    wanted = parse(metrics, RANKING)
    _check_needs(wanted, exclude_seen, train=train, baseline=baseline, categories=categories)
    segmenting.check_names([*by, *segments])
    with refusals():
        frames = Frames.of(recs, fallbacks or {}, truth, train, unit, by)
        check_baseline(baseline, frames.models)
        _check_by_model(frames.models, fallbacks or {}, lengths or {})
        described = [name for name in segments if name not in by]
        truth = segmenting.as_text(frames.truth, described, "The truth")
        segmenting.check_sizes(truth, [*by, *described])

        keys = [*dict.fromkeys([unit, "user_id"]), *present(truth, ["fold"]), *by]
        graded = any(metric.needs("grades") for metric in wanted)
        depth = max(m.k or 0 for m in wanted) if all(m.k for m in wanted) else None
        plan = OutcomePlan(
            relevant_events(truth, unit, min_relevance, graded),
            keys,
            HitColumns(depth, graded),
            seen=frames.training if exclude_seen else None,
            keep_items=any(metric.family.name not in ACCURACY for metric in wanted),
            baseline=baseline,
        )
        if own_truth:
            plan = replace(plan, own_events=naming_model)
        elif unit == "request_id":
            plan = replace(plan, own_events=partial(of_served_requests, frames.models))

        def outcomes(plan: OutcomePlan) -> DataFrame:
            rows = plan.run(frames.models, frames.fallbacks, lengths or {})
            return (
                rows.join(segmenting.first_values(truth, keys, described), keys, "left")
                if described
                else rows
            )

        repeat = bool(by) or unit != "user_id"
        summariser = Summariser(wanted, list(frames.models), [*by, *described], baseline, repeat)
        counted = frames.training if any(metric.needs("train") for metric in wanted) else None
        counts = counted.item_counts(by) if counted else None
        catalogue = Catalogue(keys, by, counts, categories, baseline)
        return Ranking(outcomes, plan, frames, summariser, catalogue)


class Ranking(Result):
    def __init__(
        self,
        outcomes: Callable[[OutcomePlan], DataFrame],
        plan: OutcomePlan,
        frames: Frames,
        summariser: Summariser,
        catalogue: Catalogue,
    ) -> None:
        self.spark, self.summariser = plan.events.sparkSession, summariser
        self._plan, self._frames, self._metrics = plan, frames, summariser.metrics
        self._held = ExitStack()
        try:
            self._take(outcomes(plan))
            if any(row.users_unsettled for row in self.tally.rows):
                self._sort_unsettled(outcomes)
            self._refuse_faults()
            self._refuse_foreign_ids()
            self.fold_scores = self._score(catalogue)
        except BaseException:
            self.close()
            raise

    @cached_property
    def per_user(self) -> DataFrame:
        """A row for each model and user with truth. Lengths and hits stop at the deepest k."""
        return with_values(self._rows, self._patterns, self._metrics, self._plan.hits).selectExpr(
            *quoted(dict.fromkeys(["model", *self._plan.keys, *self.summariser.segments])),
            *("n_relevant", "list_length", "first_hit"),
            *quoted(m.column for m in self._metrics if m.family.name not in EXPOSURE),
        )

    @cached_property
    def scores(self) -> list[Score]:
        return self.summariser.pooled(lambda: self.per_user, self.fold_scores)

    @cached_property
    def points(self) -> list[Point]:
        return precision_recall_by_k(self._patterns, self.tally, self._plan.hits.depth)

    @cached_property
    def list_counts(self) -> list[Count]:
        """What was wrong with the lists. Dropped rows and bad scores take one more light pass."""
        frames = [defects(name, lists) for name, lists in self._own_lists.items()]
        found = union(frames).collect() if frames else []
        return [*self.tally.counts(), *(Count(*row) for row in found), *self._seen_counts()]

    @cached_property
    def counts(self) -> list[Count]:
        dropped = unusable_rows(self._frames.truth, unit=self._plan.keys[0])
        return [*(Count(None, "truth", *entry) for entry in dropped.items()), *self.list_counts]

    def checks(self, model: str) -> list[str]:
        """The names under which `list_counts` may count something for a model."""
        lists = self._own_lists.get(model)
        return [*LIST_CHECKS, *SEEN_CHECKS, *(row_checks(lists) if lists is not None else ())]

    @property
    def _own_lists(self) -> dict[str, DataFrame]:
        models = self._frames.models.items()
        return {name: lists for name, lists in models if not isinstance(lists, SharedLists)}

    def _seen_counts(self) -> list[Count]:
        plan, models = self._plan, list(self._frames.models)
        if not (plan.seen and plan.seen.shares_pairs):
            return []
        sharing = [[model] for model in models] if plan.own_events else [models]
        counts: list[Count] = []
        for names in sharing:
            pairs = replace(plan.of(names[0]), seen=None).relevant(by_user=True)
            counts += lost_to_seen(pairs, plan.keys, names, self.tally)
        return counts

    def _keep(self, rows: DataFrame) -> DataFrame:
        kept = cached(rows)
        self._held.callback(kept.unpersist)
        return kept

    def _take(self, outcomes: DataFrame) -> None:
        """Compute these outcomes, and only then free the cached ones that they may derive from."""
        segments = self.summariser.segments
        with self._held.pop_all():
            self._rows = self._keep(outcomes)
            patterns = hit_patterns(self._rows, self._metrics, segments, self._plan.hits)
            self._patterns = self._keep(patterns)
            self.tally = Tally.of(self._patterns, segments)
        if sum(row.patterns for row in self.tally.rows) < _FEW_PATTERNS:
            self._patterns = self._patterns.coalesce(1)

    def _sort_unsettled(self, outcomes: Callable[[OutcomePlan], DataFrame]) -> None:
        keys = self._plan.keys
        tied = self._rows.where(F.col("fault") == UNSETTLED).select(quoted(keys))
        events = self._plan.events.join(tied, keys, "left_semi")
        again = replace(self._plan, events=events, allows_heap=False)
        self._take(self._rows.join(tied, keys, "left_anti").unionByName(outcomes(again)))

    def _score(self, catalogue: Catalogue) -> list[Score]:
        if catalogue.counts is not None:
            catalogue = replace(catalogue, counts=self._keep(catalogue.counts))
        exposure = [metric for metric in self._metrics if metric.family.name in EXPOSURE]
        shown = catalogue.exposure(self._rows, exposure) if exposure else []
        if per_list := [metric for metric in self._metrics if metric.family.name in PER_LIST]:
            self._rows = self._keep(catalogue.with_list_metrics(self._rows, per_list).drop("items"))
        rows = self.per_user if per_list else self._units()
        folds = list({row.fold for row in self.tally.rows}) or [None]
        scores = self.summariser.by_fold(rows, shown, folds)
        self.tally.annotate(scores)
        return scores

    def _units(self) -> DataFrame:
        """As few rows as the accuracy metrics and their tests allow."""
        summariser, hits = self.summariser, self._plan.hits
        if has(self._rows, BASELINE_HITS) and not summariser.users_repeat:
            segments = summariser.segments
            return paired_patterns(self._rows, self._patterns, self._metrics, segments, hits)
        return self.per_user if summariser.needs_users else self._patterns

    def _refuse_faults(self) -> None:
        if any(row.fault is not None for row in self.tally.rows):
            row = self._rows.where(F.col("fault").isNotNull()).take(1)[0]
            unit = self._plan.keys[0]
            who = f"{unit.removesuffix('_id')} {row[unit]}"
            raise InputError(f"Model {row.model!r} gives {who} {FAULTS[row.fault]}")

    def _refuse_foreign_ids(self) -> None:
        for name, lists in self._own_lists.items():
            misses = [row.no_hits for row in self.tally.overall if row.model == name]
            if misses and all(misses):
                check_ids(name, lists, self._frames.truth, self._frames.training)


def _check_by_model(
    models: Collection[str], fallbacks: Iterable[str], lengths: Mapping[str, int]
) -> None:
    for name in [*fallbacks, *lengths]:
        if name not in models:
            raise InputError(f"{name!r} is not a model. {suggestion(name, models)}")
    for name, length in lengths.items():
        if not isinstance(length, int) or length < 1:
            raise InputError(f"lengths: give {name!r} a whole number of 1 or more, not {length!r}.")


def _check_needs(metrics: Sequence[Metric], exclude_seen: bool, **given: object) -> None:
    for what, value in given.items():
        needy = [metric.label for metric in metrics if metric.needs(what)]
        needy += ["exclude_seen"] * (exclude_seen and what == "train")
        if needy and value is None:
            raise InputError(f"{needy[0]} needs {what}. Pass it as {what}=...")

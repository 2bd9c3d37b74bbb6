"""The logs that a team would have in that world, as Arrow tables."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from recevalspark.serving.draft import team_draft
from recevalspark.serving.layers import Layer
from recevalspark.simulate.world import Ints, World, attraction


def _table(world: World, day: int, users: Ints, **columns: Any) -> pa.Table:
    """Rows at the hour at which each user visits."""
    midnight = np.datetime64(world.first_day + timedelta(day), "s")
    seconds = (users * 7919 + day * 104_729) % 86_400
    times = pa.array(midnight + seconds.astype("timedelta64[s]"), pa.timestamp("s", tz="UTC"))
    return pa.table({"user_id": users, "timestamp": times, **columns})


def interactions(world: World) -> pa.Table:
    """Three picks a visit. One more day follows the world's last, to show that it is whole."""
    tables = []
    for day in range(world.days + 1):
        visitors = world.visitors(day)
        users = visitors.repeat(3)
        device = np.where(users % 3, "mobile", "desktop")
        picks = world.choices(day, visitors, 3).ravel()
        tables.append(_table(world, day, users, item_id=picks, device=device))
    return pa.concat_tables(tables)


def snapshots(world: World, model: str, days: Iterable[int]) -> pa.Table:
    """A list a day for everybody."""
    everybody = np.arange(world.users)
    tables = []
    for day in days:
        lists = pa.FixedSizeListArray.from_arrays(world.lists(model, day, everybody).ravel(), 10)
        served = [world.first_day + timedelta(day)] * world.users
        tables.append(pa.table({"user_id": everybody, "day": served, "items": lists}))
    return pa.concat_tables(tables)


def predictions(world: World, days: Iterable[int]) -> pa.Table:
    """Items that were looked at, whether they were clicked, and each model's chance of that."""
    tables = []
    for day in days:
        users, random = world.visitors(day), world.random(9, day)
        shown = world.choices(day, users, 5)
        truth = attraction(np.take_along_axis(world.appeal(day, users), shown, axis=1))
        scores = {
            model: attraction(
                np.take_along_axis(world.beliefs(model, day, users), shown, 1)
            ).ravel()
            for model in world.blur
        }
        clicked = (random.random(truth.shape) < truth).ravel()
        tables.append(_table(world, day, users.repeat(5), label=clicked, **scores))
    return pa.concat_tables(tables)


def blended(world: World, teams: Sequence[str], days: Iterable[int], everybody: Ints) -> pa.Table:
    """A team-draft list for each visit of these users, with its clicks in `label`."""
    tables = []
    for day in days:
        users = np.intersect1d(world.visitors(day), everybody)
        lists = {team: world.lists(team, day, users).tolist() for team in teams}
        requests = [f"{day}-{user}" for user in users]
        blends = [
            team_draft({team: lists[team][row] for team in teams}, request, 10)
            for row, request in enumerate(requests)
        ]
        shown = np.array([[item for item, _ in blend] for blend in blends])
        chances = world.click_chances(day, users, shown)
        slots = {
            "request_id": np.repeat(requests, 10),
            "rank": np.tile(np.arange(1, 11), len(users)),
            "item_id": shown.ravel(),
            "team": pa.array([team for blend in blends for _, team in blend], pa.string()),
            "label": (world.random(10, day).random(chances.shape) < chances).ravel(),
        }
        tables.append(_table(world, day, users.repeat(10), **slots))
    return pa.concat_tables(tables)


def visits(world: World, arms: Sequence[str], days: Iterable[int]) -> pa.Table:
    """A row for each visit. `arms` names the model that serves each user."""
    tables = []
    for day in days:
        users, random = world.visitors(day), world.random(11, day)
        served = np.array(arms)[users]
        shown = np.zeros((len(users), 10), dtype=np.int64)
        for model in set(served):
            shown[served == model] = world.lists(model, day, users)[served == model]
        clicks = (random.random(shown.shape) < world.click_chances(day, users, shown)).sum(axis=1)
        dwell = random.gamma(2.0 + clicks, 20.0)
        views = np.full(len(users), 10)
        tables.append(
            _table(world, day, users, arm=served, views=views, clicks=clicks, dwell=dwell)
        )
    return pa.concat_tables(tables)


def arms_of(world: World, layer: Layer, otherwise: str) -> list[str]:
    return [
        found.arm if (found := layer.assign(user)) else otherwise for user in range(world.users)
    ]

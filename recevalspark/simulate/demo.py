"""Writes the demo's logs and config."""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recevalspark.errors import InputError
from recevalspark.serving.layers import load_layers
from recevalspark.simulate import logs
from recevalspark.simulate.world import World


def write_demo(folder: Path, users: int) -> Path:
    """Give the path of the config."""
    if not 100 <= users <= 100_000:
        raise InputError("--users must be from 100 to 100,000.")
    config = folder / "demo.toml"
    if any((folder / "data").glob("*")) and not config.exists():
        raise InputError(f"{folder / 'data'} holds files of your own. Choose an empty --folder.")
    template = files(__package__).joinpath("demo.toml").read_text(encoding="utf-8")
    try:
        (folder / "data").mkdir(parents=True, exist_ok=True)
        place = json.dumps(folder.as_posix(), ensure_ascii=False)[1:-1]
        config.write_text(template.replace("FOLDER", place), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose --folder.") from None

    world = World(users)
    last_two_weeks = range(world.days - 14, world.days + 1)
    arms = logs.arms_of(world, load_layers(config)[0], "production")
    before = logs.visits(world, ["production"] * users, range(world.days - 14))
    during = logs.visits(world, arms, last_two_weeks)
    tables = {
        "interactions": logs.interactions(world),
        **{model: logs.snapshots(world, model, last_two_weeks) for model in world.blur},
        "predictions": logs.predictions(world, last_two_weeks[7:]),
        "blends": logs.blended(
            world, ["production", "two_tower"], last_two_weeks, np.arange(users // 4)
        ),
        "exposures": during.select(["user_id", "timestamp", "arm"]),
        "visits": pa.concat_tables([before, during]).drop_columns("arm"),
    }
    for name, table in tables.items():
        pq.write_table(table, folder / "data" / f"{name}.parquet")
    return config

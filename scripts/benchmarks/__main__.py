"""Times recevalspark beside its peers. Run it on a machine that is doing nothing else."""

import argparse
import os
import platform
from pathlib import Path

from benchmarks import growth, jobs, online, races, replays, wide
from benchmarks.harness import Bench

WORKLOADS = {
    work.__name__: work
    for work in (
        *(races.scored, races.sparse, races.shapes, races.auc),
        *(races.rectools, races.replay_rec, races.definitions),
        *(replays.snapshots, replays.dated, replays.popular, replays.nightly),
        *(online.assign, online.abtest, online.sensitivity),
        *(growth.tenfold, growth.skew, growth.backfill, wide.wide, jobs.jobs, jobs.commands),
    )
}

parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
parser.add_argument(
    "workloads", nargs="*", help=f"default: scored. Or all, or: {', '.join(WORKLOADS)}"
)
parser.add_argument("--repeats", type=int, default=3, help="timed runs of each side")
parser.add_argument("--scale", type=float, default=1.0, help="multiplies the inputs' sizes")
parser.add_argument("--folder", type=Path, default=Path(__file__).parents[2] / "out/bench")
arguments = parser.parse_args()
names = list(WORKLOADS) if arguments.workloads == ["all"] else arguments.workloads or ["scored"]
if unknown := set(names) - set(WORKLOADS):
    parser.error(f"unknown workload: {', '.join(unknown)}")

arguments.folder.mkdir(parents=True, exist_ok=True)
bench = Bench(arguments.folder.resolve(), arguments.repeats, arguments.scale)
print(
    f"Spark {bench.spark.version}, Python {platform.python_version()}, {os.cpu_count()} cores.",
    "Median, multiple, (warm-ups | runs).",
)
for name in names:
    WORKLOADS[name](bench)

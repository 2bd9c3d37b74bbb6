"""The `recevalspark` command: arguments, printing and exit codes."""

import argparse
import io
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from pyspark.sql import SparkSession

from recevalspark import __version__, console
from recevalspark.config.fingerprint import config_secrets, public
from recevalspark.config.loader import load_config
from recevalspark.config.root import Config
from recevalspark.config.secrets import scrub
from recevalspark.errors import InputError, RecevalError
from recevalspark.pipelines import jobs
from recevalspark.pipelines.context import Outcome, Request
from recevalspark.pipelines.gate import GATED_JOBS, gate
from recevalspark.pipelines.session import open_output, reader_session, start_session
lazy from recevalspark.report.page import write_report
lazy from recevalspark.simulate.demo import write_demo

GATE_FAILED = 4

_JOBS = {
    "split": "write each fold's train and test sets",
    "offline": "score models under the [split] protocol",
    "replay": "score models day by day",
    "predictions": "score rows of label and score",
    "assign": "put users into layers, experiments and arms",
    "interleaving": "analyse an interleaving experiment",
    "abtest": "analyse an A/B test",
    "funnel": "run the tiers in order and give each candidate a verdict",
}
_TOOLS = {
    "gate": "give the gates' answer from the published tables",
    "report": "write the published tables as one HTML file",
    "check": "validate a config without starting Spark",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    secrets: set[str] = set()
    try:
        if arguments.command == "demo":
            return _demo(arguments)
        config = load_config(arguments.config, arguments.set)
        secrets = config_secrets(config)
        command = {"gate": _gate, "report": _report, "check": _check}.get(arguments.command, _job)
        return command(arguments, config)
    except RecevalError as error:
        print(f"recevalspark: {scrub(str(error), secrets)}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("recevalspark: interrupted. Run it again to finish.", file=sys.stderr)
        return 130
    except Exception:
        print(scrub(traceback.format_exc(), secrets), file=sys.stderr)
        return 1


def _job(arguments: argparse.Namespace, config: Config) -> int:
    days = jobs.asked_span(arguments.date, arguments.start, arguments.end)
    with console.progress() as progress:
        is_backfill = arguments.start is not None
        request = Request(
            arguments.command, config, days, is_backfill, arguments.resume, None, progress
        )
        outcome = _execute(request, arguments.verbose)
    console.show(outcome)
    return GATE_FAILED if outcome.gate_failed and not arguments.defer_gates else 0


def _execute(request: Request, verbose: bool) -> Outcome:
    jobs.check(request)
    if not SparkSession.getActiveSession():
        request.progress("starting Spark")
    return jobs.execute(start_session(request.config.name, verbose), request)


def _gate(arguments: argparse.Namespace, config: Config) -> int:
    days = jobs.asked_span(arguments.date, arguments.start, arguments.end)
    with open_output(config.output) as published:
        outcomes = gate(config, published, days, arguments.job)
    for outcome in outcomes:
        console.show(outcome)
    return GATE_FAILED if any(outcome.gate_failed for outcome in outcomes) else 0


def _report(arguments: argparse.Namespace, config: Config) -> int:
    days = jobs.asked_span(arguments.date, arguments.start, arguments.end)
    if days and arguments.date:
        days = days.with_history(None)
    with open_output(config.output) as published:
        place = write_report(published, config.name, days, arguments.to, reader_session)
    print(f"Report: {public(place, config)}")
    return 0


def _check(arguments: argparse.Namespace, config: Config) -> int:
    runnable = [job for job in _JOBS if not config.missing_for(job)]
    if not runnable:
        needs = " and ".join(config.missing_for("replay"))
        raise InputError(f"{arguments.config} can run no job. For replay, add {needs}.")
    print(f"{arguments.config} is valid. It can run: {', '.join(runnable)}.")
    return 0


def _demo(arguments: argparse.Namespace) -> int:
    with console.progress() as progress:
        progress("simulating a shop")
        path = write_demo(arguments.folder, arguments.users)
        config = load_config(path)
        outcomes = [
            _execute(Request(job, config, progress=progress), arguments.verbose)
            for job in ("predictions", "funnel")
        ]
    for outcome in outcomes:
        console.show(outcome)
    print(f"Config: {path}")
    return _report(argparse.Namespace(date=None, start=None, end=None, to=None), config)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "recevalspark",
        description="Tells a recommender team which model deserves to ship.",
        epilog="Exit codes: 0 done, 1 crashed, 2 bad config or input, 3 not ready, 4 gate failed.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in (_JOBS | _TOOLS).items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        add = command.add_argument
        add("--config", required=True, metavar="FILE", help="the TOML file")
        add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a config key")
        if name != "check":
            usual = "the last ready day" if name in _JOBS else "the last published day"
            add("--date", metavar="DAY", help=f"one day, as YYYY-MM-DD (default: {usual})")
            add("--start", metavar="DAY", help="the first day of a range")
            add("--end", metavar="DAY", help="the last day of a range, included")
        if name in _JOBS:
            add("--resume", action="store_true", help="skip days finished under the same config")
            add("--defer-gates", action="store_true", help="exit 0 when a gate fails")
            add("--verbose", action="store_true", help="show Spark's own log")
        if name == "gate":
            add("--job", choices=GATED_JOBS, help="default: each job that published the day")
        if name == "report":
            add("--to", metavar="FILE", help="default: report.html in the output")
    demo = commands.add_parser("demo", help="simulate a shop and take it through all four tiers")
    demo.add_argument(
        "--folder", type=Path, default=Path("recevalspark-demo"), help="where to write"
    )
    demo.add_argument("--users", type=int, default=6000, help="the shop's size")
    demo.add_argument("--verbose", action="store_true", help="show Spark's own log")
    return parser

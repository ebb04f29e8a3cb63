"""The command line. It imports little, so that help and syntax errors come at once."""

import argparse
import io
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import FrameType

from .core.errors import InputError
from .core.versions import __version__

BAD_INPUT = 2


class Interrupted(KeyboardInterrupt):
    pass


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Greek name must not crash an ASCII terminal
    logging.basicConfig(format="warning: %(message)s")
    handlers = {s: signal.signal(s, _interrupt) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        return import_module(f".commands.{options.command}", __package__).main(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except Interrupted as stop:
        print("interrupted; the same command carries on", file=sys.stderr)
        return 128 + stop.args[0]
    except OSError as error:
        print(
            f"error: {error}. What had finished is kept; the same command carries on.",
            file=sys.stderr,
        )
        return 1
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise Interrupted(number)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, not {text!r}")
    return int(index), int(count)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "disbench", description="A benchmark harness for disentangled representation learning."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, plugins: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text)
        if plugins:
            added.add_argument(
                "--plugins",
                type=_path,
                default=Path(),
                metavar="DIR",
                help="where your own plug-in folders, such as methods/, are (default: here)",
            )
        return added

    init = command("init", "write a starter sweep and method")
    init.add_argument("folder", type=_path, nargs="?", default=Path(), metavar="DIR")

    run = command("run", "train, score and rank a sweep")
    run.add_argument("sweep", type=_path, help="a sweep file, or the name of a shipped study")
    trial = run.add_argument_group("a trial, whose tables are named NAME-trial")
    trial.add_argument("--seeds", type=_count, metavar="N", help="use only the first N seeds")
    trial.add_argument(
        "--only", action="append", default=[], metavar="METHOD", help="run only this method"
    )
    trial.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a key, as in train.steps=100",
    )
    run.add_argument(
        "--debug", action="store_true", help="do one plain run in this process, and store nothing"
    )
    run.add_argument("--tensorboard", action="store_true", help="also write curves for TensorBoard")
    run.add_argument(
        "--store",
        type=_path,
        metavar="DIR",
        help="share the stored runs of this other output folder",
    )
    run.add_argument(
        "--out", type=_path, default=Path("results"), metavar="DIR", help="default: results"
    )
    run.add_argument(
        "--jobs", type=_count, metavar="N", help="the total budget of cores (default: all)"
    )
    run.add_argument(
        "--dry-run", action="store_true", help="list the runs and estimate time and disk"
    )
    run.add_argument("--no-report", action="store_true", help="write only the CSV files")
    run.add_argument(
        "--shard", type=_shard, default=(1, 1), metavar="I/N", help="do the I-th of N parts"
    )
    run.add_argument(
        "--device",
        choices=["auto", "cpu", "cuda"],
        default="auto",
        help="auto: a GPU that works, for all but small networks",
    )
    run.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    report = command(
        "report", "rebuild the tables and the report from stored runs, pooling several folders"
    )
    report.add_argument(
        "sources",
        type=_path,
        nargs="*",
        metavar="SOURCE",
        help="output folders (default: --out), or a sweep file to report on",
    )
    report.add_argument(
        "--out", type=_path, metavar="DIR", help="default: the one source folder, or else results"
    )
    report.add_argument("--name", help="the sweep to report on, where a folder holds several")
    report.add_argument("--jobs", type=_count, metavar="N")

    score = command("score", "score codes from array files or tables", plugins=True)
    score.add_argument("codes", type=_path, help="an .npz may hold both `codes` and `factors`")
    score.add_argument("factors", type=_path, nargs="?")
    score.add_argument(
        "--metrics", nargs="+", metavar="NAME", help="default: mig dci identifiability mcc"
    )
    score.add_argument(
        "--kinds", nargs="+", metavar="KIND", help="one for each factor, or NAME=KIND"
    )
    score.add_argument(
        "--factor-columns",
        nargs="+",
        metavar="NAME",
        help="which columns are factors; in a single table, the rest are codes",
    )
    score.add_argument(
        "--peers", nargs="+", type=_path, default=[], metavar="FILE", help="other seeds' codes"
    )
    score.add_argument(
        "--format",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="header, delimiter, decimal or sheet, for a table that can be read in two ways",
    )
    score.add_argument(
        "--outliers",
        choices=["clip", "keep"],
        default="clip",
        help="keep is disentanglement_lib's rule",
    )
    score.add_argument("--seed", type=int, default=0)
    score.add_argument(
        "--yardsticks", action="store_true", help="add each score's ceiling and chance level"
    )
    score.add_argument("--json", action="store_true")

    command("list", "show each plug-in with its defaults, and the shipped studies", plugins=True)
    check = command("check", "run the plug-in contract on a method, metric or data set")
    check.add_argument("file", type=_path)
    check.add_argument("--path", type=_path, help="the data file, for a stored data set")
    command("download", "fetch an official data set", plugins=True).add_argument("name")

    gpu = command("gpu", "check and time training on this machine's GPU, in under ten minutes")
    gpu.add_argument("--rehearse", action="store_true", help="let the CPU stand in for the GPU")

    store = command("store", "show the size of a folder's stored runs, and remove unused ones")
    store.add_argument("out", type=_path, nargs="?", default=Path("results"), metavar="DIR")
    store.add_argument("--forget", metavar="NAME", help="stop counting this sweep's runs as used")
    store.add_argument(
        "--clean",
        action="store_true",
        help="list the runs that no sweep uses, and ask to remove them",
    )
    store.add_argument("--yes", action="store_true", help="with --clean, remove without asking")
    return parser

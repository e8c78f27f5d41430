"""The argument parser of the `recsys` command. The command reference is generated from its help texts."""

import re
import sys
import tomllib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

import recsys
from recsys.cli import commands
from recsys.core.modes import SIDES_BY_MODE, STUDY_TYPES
from recsys.export import FORMATS


class UsageError(SystemExit):
    """The exit with status 2 for a command line that cannot be parsed. `reason` is argparse's message."""

    def __init__(self, reason: str) -> None:
        super().__init__(2)
        self.reason = reason


class _Parser(ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Accept an option's value that starts with a hyphen, such as the id -aB3x, unless it is itself an option."""
        options = self._option_string_actions
        tokens: list[str] = []
        for token in sys.argv[1:] if args is None else args:
            expects_value = tokens and tokens[-1] in options and options[tokens[-1]].nargs is None
            if expects_value and token.startswith("-") and token.partition("=")[0] not in (*options, "--"):
                tokens[-1] += f"={token}"
            else:
                tokens.append(token)
        return super().parse_known_args(tokens, namespace)

    def error(self, message: str) -> NoReturn:
        try:
            super().error(message)  # prints the usage and the message
        except SystemExit:
            raise UsageError(message) from None


def _parse_assignment(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator:
        raise ArgumentTypeError(f"{text!r} should be NAME=VALUE")
    return name.strip(), value.strip()


def parse_columns(text: str) -> dict[str, str]:
    """Parse `field=column,...`. A comma starts an entry only before `field=`, so a column's name may hold commas."""
    return dict(map(_parse_assignment, re.split(r",(?=\s*\w+\s*=)", text.rstrip(","))))


def _parse_scale(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} should be LOWEST,HIGHEST, such as 1,5") from error
    return low, high


def _parse_setting(text: str) -> tuple[str, Any]:
    """Parse `NAME=VALUE`. The value is TOML, or else an unquoted string."""
    name, value = _parse_assignment(text)
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name, value
    except RecursionError as error:
        raise ArgumentTypeError(f"the value of {name} is nested too deeply") from error


def _add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cuda, cuda:N, mps or cpu (default: the first that is available)")


def _add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="a run directory, or a run's name such as demo")
    _add_device_option(parser)


def _add_scheduler_option(parser: ArgumentParser, task: str) -> None:
    help_text = f"{task} on the workers of a Dask scheduler, such as tcp://10.0.0.5:8786"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=help_text)


def _add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_output_options(parser: ArgumentParser, formats: Iterable[str], *, required: bool = True) -> None:
    suffixes = ", ".join(f".{suffix}" for suffix in formats)
    parser.add_argument("--out", type=Path, required=required, metavar="FILE", help=f"the file to write: {suffixes}")
    parser.add_argument("--overwrite", action="store_true", help="replace a file that ReviewLens did not write")


def _add_export_options(parser: ArgumentParser, formats: Iterable[str] = FORMATS) -> None:
    _add_output_options(parser, formats)
    parser.add_argument("--hide-users", action="store_true", help="leave user ids out of the file")


def _add_file_options(parser: ArgumentParser, *, has_dates: bool = True) -> None:
    add = parser.add_argument
    add("--columns", type=parse_columns, metavar="user_id=Customer,...", help="name the file's columns")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--header-row", type=int, metavar="N", help="the header's row number, or 0 if there is none")
    if has_dates:
        add("--day-first", action="store_const", const=True, help="01/02/2024 is 1 February")
        add("--month-first", action="store_const", const=False, dest="day_first", help="01/02/2024 is January 2")


def _add_reviews_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("reviews", type=Path, help="a file of reviews")
    add("--items", type=Path, metavar="FILE", help="item metadata: titles and images")
    add("--item-columns", type=parse_columns, metavar="title=Name,...", help="name the columns of the item metadata")
    _add_file_options(parser)
    add("--zero", choices=["rating", "unrated"], help="what a rating of 0 means, where that is ambiguous")


def _configure_inspect(parser: ArgumentParser) -> None:
    _add_reviews_arguments(parser)
    _add_json_option(parser)


def _configure_train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_reviews_arguments(parser)
    add("--out", type=Path, required=True, metavar="RUN", help="the run directory")
    add(
        "--models",
        help="comma-separated model names (default: bias,popularity,ease,hnner,dlur; for one item, bias,hnner)",
    )
    add(
        "--split",
        choices=["last", "random", "time", "column"],
        help="how rows are held out (default: the file's split column; else last, or random for short histories)",
    )
    add("--scale", type=_parse_scale, metavar="1,5", help="the lowest and highest possible rating (default: inferred)")
    add("--preset", default="default", help="the base settings: default, best or paper")
    add("--seed", type=int, default=0, help="the seed of the sample, the split and the training (default: 0)")
    add("--sample", type=int, metavar="USERS", help="keep a seeded sample of this many users")
    add("--min-user-reviews", type=int, default=1, metavar="N", help="drop users with fewer reviews (default: 1)")
    add("--encoder", help="a Hugging Face model name or a local directory (default: by preset and language)")
    _add_device_option(parser)
    _add_scheduler_option(parser, "encode the text")
    add("--config", type=Path, metavar="FILE.toml", help="settings under headings such as [hnner]; overrides --preset")
    add(
        "--set",
        type=_parse_setting,
        action="append",
        default=[],
        dest="settings",
        metavar="hnner.dropout=0.2",
        help="one setting; may be repeated, and overrides --config",
    )
    add("--overwrite", action="store_true", help="replace a run made from other data or settings")


def _configure_predict(parser: ArgumentParser) -> None:
    _add_run_arguments(parser)
    parser.add_argument("pairs", type=Path, help="a file with user_id, item_id and optional text")
    _add_output_options(parser, ["csv"])
    parser.add_argument("--model", help="a model that rates (default: hnner)")
    _add_file_options(parser, has_dates=False)


def _configure_recommend(parser: ArgumentParser) -> None:
    _add_run_arguments(parser)
    _add_output_options(parser, ["csv"])
    parser.add_argument("--user", help="a user's id (default: every user)")
    parser.add_argument("--top", type=int, default=10, help="the number of items for each user (default: 10)")
    parser.add_argument("--model", help="a model that ranks (default: dlur)")


def _configure_explain(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_run_arguments(parser)
    add("--user", required=True, help="the user's id")
    add("--item", required=True, help="the item's id")
    add("--text", help="a review to read instead of the stored one")
    add(
        "--mode",
        choices=list(SIDES_BY_MODE),
        help="the prediction to explain (default: a model that rates reads the pair's review, if there is one)",
    )
    add("--model", help="the model to explain (default: hnner; for a ranking, dlur)")
    _add_export_options(parser)


def _configure_findings(parser: ArgumentParser) -> None:
    _add_run_arguments(parser)
    parser.add_argument("--item", required=True, help="the item's id")
    parser.add_argument("--model", help="a model that reads a given review (default: hnner)")
    _add_export_options(parser)


def _configure_cases(parser: ArgumentParser) -> None:
    _add_run_arguments(parser)
    parser.add_argument(
        "pairs", type=Path, nargs="?", help="a file with user_id and item_id (default: the saved cases)"
    )
    _add_export_options(parser)


def _configure_report(parser: ArgumentParser) -> None:
    _add_run_arguments(parser)
    _add_export_options(parser, ["html", "docx"])


def _configure_evaluate(parser: ArgumentParser) -> None:
    _add_run_arguments(parser)
    parser.add_argument(
        "--on", type=Path, metavar="NEW", help="score the reviews in this file that the run has not seen"
    )
    _add_file_options(parser)
    _add_json_option(parser)


def _configure_study(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_run_arguments(parser)
    add("kinds", nargs="+", choices=STUDY_TYPES, help="one or more studies")
    add("--seeds", type=int, default=5, help="fits of each variant, counting up from the run's seed (default: 5)")
    add("--only", choices=["rating", "ranking"], help="fit only this task's variants")
    add(
        "--encoders",
        nargs="*",
        metavar="NAME",
        help="the encoders that the hyperparameters study tries; with no name, none "
        "(default: all-MiniLM-L6-v2 and distilbert-base-uncased)",
    )
    add(
        "--jobs",
        type=int,
        help="concurrent fits (default: one for each core or Dask worker thread, as memory allows; 1 on a GPU)",
    )
    _add_scheduler_option(parser, "fit the variants")
    _add_output_options(parser, FORMATS, required=False)


def _configure_download(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="the data set; leave it out to list them")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIRECTORY",
        help="where to save the files (default: where the Data page lists them)",
    )


def _configure_app(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, nargs="?", help="the run to open first")
    parser.add_argument("--port", type=int, help="the server's port (default: 8501)")


# Name, summary, the function that adds its arguments, and its handler.
_COMMANDS: tuple[tuple[str, str, Callable[[ArgumentParser], None], Callable[[Namespace], None]], ...] = (
    ("inspect", "show what a file of reviews holds", _configure_inspect, commands.handle_inspect),
    ("train", "train models into a run directory, or resume there", _configure_train, commands.handle_train),
    ("predict", "predict ratings for a file of pairs", _configure_predict, commands.handle_predict),
    ("recommend", "list the best unreviewed items for users", _configure_recommend, commands.handle_recommend),
    ("explain", "explain one pair", _configure_explain, commands.handle_explain),
    ("findings", "find what lifts and what sinks one item's rating", _configure_findings, commands.handle_findings),
    ("cases", "write the papers' highlighted tables for some pairs", _configure_cases, commands.handle_cases),
    ("report", "write the metrics, saved cases and caveats for a manager", _configure_report, commands.handle_report),
    (
        "evaluate",
        "print the metrics on the held-out rows, or on a newer file",
        _configure_evaluate,
        commands.handle_evaluate,
    ),
    (
        "study",
        "fit the papers' baselines or variants over several seeds, and compare them",
        _configure_study,
        commands.handle_study,
    ),
    (
        "download",
        "fetch one of the papers' Amazon categories, with its metadata",
        _configure_download,
        commands.handle_download,
    ),
    ("app", "start the dashboard", _configure_app, commands.handle_app),
)


def build_parser() -> ArgumentParser:
    """Return the parser. The `command` of its result is the handler, which takes that result."""
    parser = _Parser(prog="recsys", description="ReviewLens: see into review-based recommenders.")
    parser.add_argument("--version", action="version", version=recsys.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary, configure_parser, handler in _COMMANDS:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=handler)
        configure_parser(subparser)
    return parser

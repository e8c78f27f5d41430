import shlex
from typing import get_args

import pytest

from recsys.cli.messages import format_cli_message
from recsys.cli.parser import build_parser
from recsys.core.errors import Action, Message, Remedy

INSTRUCTIONS = [
    (Remedy("set_option", "split", "random"), "Use --split random."),
    (Remedy("set_option", "header_row"), "Use --header-row."),
    (Remedy("set_option", "overwrite", True), "Use --overwrite."),
    (Remedy("set_option", "day_first"), "Use --day-first or --month-first."),
    (Remedy("remove_option", "only"), "Omit --only."),
    (Remedy("retrain"), "Repeat the run's `recsys train` command."),
    (Remedy("retrain", "overwrite", True), "Repeat the run's `recsys train` command with --overwrite."),
    (Remedy("add_model"), "Repeat the run's `recsys train` command with --models."),
    (Remedy("add_model", value="mf"), "Repeat the run's `recsys train` command with --models mf."),
    (Remedy("rerun_study"), "Repeat the `recsys study` command."),
]


@pytest.mark.parametrize(("remedy", "expected"), INSTRUCTIONS)
def test_format_cli_message_words_remedy_as_flag_or_command(remedy, expected):
    assert format_cli_message(Message("Cause.", remedy)) == f"Cause. {expected}"


def test_instruction_cases_cover_every_action():
    assert {remedy.action for remedy, _ in INSTRUCTIONS} == set(get_args(Action))


@pytest.mark.parametrize(
    ("command", "option", "value"),
    [
        ("train reviews.csv --out run", "columns", {"rating": "Stars, of 5", "timestamp": ""}),
        ("train reviews.csv --out run", "scale", (-2, 2)),
        ("train reviews.csv --out run", "day_first", True),
        ("train reviews.csv --out run", "day_first", False),
        ("train reviews.csv --out run", "sheet", "Q1 'final'"),
        ("train reviews.csv --out run", "settings", {"hnner.dropout": 0.2, "topics.most": 4}),
        ("study run hyperparameters", "encoders", ["a/b", "my encoder"]),
    ],
)
def test_suggested_flag_parses_to_remedy_value(command, option, value):
    flags = format_cli_message(Message("", Remedy("set_option", option, value))).removeprefix(" Use ").removesuffix(".")
    parsed = getattr(build_parser().parse_args(shlex.split(f"{command} {flags}")), option)
    assert (dict(parsed) if option == "settings" else parsed) == value

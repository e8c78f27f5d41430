import argparse
from pathlib import Path

import pytest

from recsys.cli.parser import UsageError, build_parser


@pytest.mark.parametrize("value", ["-aB3x", "--2vR0_x", "-hello", "-o"])
def test_parser_accepts_value_with_leading_hyphen(value):
    arguments = build_parser().parse_args(
        ["explain", "run", "--user", value, "--item", value, "--text", value, "--out", "e.json"]
    )
    assert (arguments.user, arguments.item, arguments.text, arguments.out) == (value, value, value, Path("e.json"))


def test_parser_accepts_negative_scale():
    assert build_parser().parse_args(["train", "reviews.csv", "--scale", "-2,2", "--out", "run"]).scale == (-2, 2)


def test_parser_reports_missing_value_when_option_follows(capsys):
    with pytest.raises(UsageError) as error:
        build_parser().parse_args(["explain", "run", "--user", "--item=a", "--out", "e.json"])
    assert (error.value.code, error.value.reason) == (2, "argument --user: expected one argument")
    assert error.value.reason in capsys.readouterr().err


def test_parser_rejects_setting_when_nested_too_deeply():
    with pytest.raises(UsageError) as error:
        build_parser().parse_args(["train", "reviews.csv", "--out=run", f"--set=ease.penalties={'[' * 5000}"])
    assert "ease.penalties is nested too deeply" in error.value.reason


def test_parser_has_help_for_every_option():
    (subparsers,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    actions = [(name, action) for name, parser in subparsers.choices.items() for action in parser._actions]
    assert [(name, action.dest) for name, action in actions if not action.help] == []

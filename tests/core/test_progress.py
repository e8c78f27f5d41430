import logging

import pytest

from recsys.core.errors import Message, Remedy
from recsys.core.progress import format_duration, log_message, use_message_format

MESSAGE = Message("100% of the rows are in training.", Remedy("set_option", "split", "random"))


def test_log_message_writes_python_wording_to_stderr(capsys):
    log_message(MESSAGE)
    assert capsys.readouterr() == ("", "100% of the rows are in training. Pass split='random'.\n")


def test_use_message_format_applies_only_within_block(capsys):
    with use_message_format(lambda message: message.remedy.option):
        log_message(MESSAGE)
    log_message(MESSAGE)
    assert capsys.readouterr().err.splitlines() == ["split", str(MESSAGE)]


def test_log_message_is_silent_when_logger_level_is_raised(capsys, caplog):
    with caplog.at_level(logging.WARNING, logger="recsys"):
        log_message(MESSAGE)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("seconds", "expected"), [(0.1, "1 second"), (89, "89 seconds"), (90, "2 minutes"), (5400, "1.5 hours")]
)
def test_format_duration_selects_unit(seconds, expected):
    assert format_duration(seconds) == expected

from typing import get_args

import pandas as pd
import pytest

from recsys import UserError
from recsys.core.errors import Action, Message, Remedy
from recsys.data.readers.reviews import read_reviews
from recsys.inference.held_out import describe_missing_held_out
from recsys.ui.components.controls import CONTROLS
from recsys.ui.components.errors import format_page_message

REVIEW = {"user_id": ["a"], "item_id": ["b"], "rating": [5]}
REPEAT_TRAINING = "Train on the Data page with this run's name, file and choices"

SET_OPTION_INSTRUCTIONS = {
    "items": "Choose a file under “Item titles and images” on the Data page.",
    "sheet": "Choose a sheet under “Sheet” on the Data page.",
    "header_row": "Choose a row under “Header row” on the Data page.",
    "day_first": "Choose an order under “Date order” on the Data page.",
    "columns": "Choose the columns under “Check the columns” on the Data page.",
    "zero": "Choose the meaning of 0 under “Check the columns” on the Data page.",
    "item_columns": "Choose the columns under “Columns of the item file” on the Data page.",
    "models": "Choose the models under “Models” on the Data page.",
    "split": "Choose another test under “Test the models on” on the Data page.",
    "preset": "Choose another size under “Model size” on the Data page.",
    "sample": "Choose a number of users under “Sample of users” on the Data page.",
    "encoder": "Choose an encoder under “Encoder and settings” on the Data page.",
    "scale": "Choose the rating scale under “Encoder and settings” on the Data page.",
    "config": "Choose a settings file under “Encoder and settings” on the Data page.",
    "settings": "Choose a settings file under “Encoder and settings” on the Data page.",
    "out": "Choose another name under “Name of the run” on the Data page.",
    "only": "Choose another task under “Task” on the Compare page.",
    "seeds": "Choose a number under “Seeds” on the Compare page.",
    "encoders": "Choose whether to try them under “Try other encoders, which are downloaded” on the Compare page.",
    "top": "Choose a number under “How many” on the Recommend page.",
    "model": "Choose another model under “Model”.",
}
ACTION_INSTRUCTIONS = [
    (
        Remedy("set_option", "overwrite", True),
        "First delete the run, and with it its saved cases, under “Runs” on the Data page.",
    ),
    (Remedy("set_option", "device", "cpu"), "Set the option “device” to “cpu” on the command line or in Python."),
    (Remedy("remove_option", "only"), "Reset the choice under “Task” on the Compare page."),
    (Remedy("remove_option", "scheduler"), "Omit the option “scheduler” on the command line or in Python."),
    (Remedy("retrain"), f"{REPEAT_TRAINING}."),
    (
        Remedy("retrain", "overwrite", True),
        "Repeat the run's training on the command line or in Python, with the option “overwrite”.",
    ),
    (
        Remedy("retrain", "sample"),
        "Repeat the run's training, and choose a number of users under “Sample of users” on the Data page.",
    ),
    (Remedy("add_model", value="mf"), f"{REPEAT_TRAINING}, and add MF under “Models”."),
    (Remedy("add_model"), f"{REPEAT_TRAINING}, and add such a model under “Models”."),
    (Remedy("rerun_study"), "Start the study again on the Compare page."),
]


def format_remedy(remedy):
    return format_page_message(Message("Cause.", remedy)).removeprefix("Cause. ")


def get_page_error(function, *arguments, **options):
    with pytest.raises(UserError) as error:
        function(*arguments, **options)
    message = format_page_message(error.value.message)
    assert "--" not in message
    return message


@pytest.mark.parametrize("message", ["A --flag stays.", Message("A --flag stays.")])
def test_format_page_message_returns_text_when_there_is_no_remedy(message):
    assert format_page_message(message) == "A --flag stays."


@pytest.mark.parametrize("option", CONTROLS)
def test_set_option_names_control(option):
    assert format_remedy(Remedy("set_option", option)) == SET_OPTION_INSTRUCTIONS[option]


@pytest.mark.parametrize("option", ["min_user_reviews", "device", "scheduler", "seed", "on"])
def test_set_option_refers_to_other_front_ends_when_there_is_no_control(option):
    expected = f"Set the option “{option}” on the command line or in Python."
    assert format_remedy(Remedy("set_option", option)) == expected


@pytest.mark.parametrize(
    ("option", "value", "expected_choice"),
    [
        ("split", "random", "“A random fifth of the reviews”"),
        ("day_first", False, "“Month first: 12/31/2024”"),
        ("zero", "unrated", "“Not rated: leave those rows out”"),
        ("preset", "paper", "“Paper: the papers' sizes, for a GPU”"),
        ("sheet", "South shop", "“South shop”"),
        ("scale", [1, 10], "“1” to “10”"),
        ("models", "mf,ease", "MF and EASE"),
        ("settings", {"hnner.epochs": 2}, "a settings file with “hnner.epochs = 2”"),
        ("columns", {"rating": "Stars", "timestamp": ""}, "“Stars” as “Rating” and “(none)” as “Date”"),
        ("columns", {"user_id": ""}, "“(none: anonymous)” as “Who reviewed”"),
        ("item_columns", {"item_id": "sku"}, "“sku” as “Item id”"),
    ],
)
def test_set_option_formats_value_as_control_shows_it(option, value, expected_choice):
    assert format_remedy(Remedy("set_option", option, value)).startswith(f"Choose {expected_choice} under “")


@pytest.mark.parametrize(("remedy", "expected"), ACTION_INSTRUCTIONS)
def test_action_is_formatted_for_pages(remedy, expected):
    assert format_remedy(remedy) == expected


def test_action_instructions_cover_every_action():
    assert {remedy.action for remedy, _ in ACTION_INSTRUCTIONS} == set(get_args(Action))


def test_remedy_includes_purpose_and_alternative():
    remedy = Remedy("set_option", "model", purpose="To rank", alternative=Remedy("rerun_study"))
    expected = "To rank, choose another model under “Model”, or start the study again on the Compare page."
    assert format_remedy(remedy) == expected


@pytest.mark.parametrize(
    ("columns", "expected_text"),
    [({"rating": ["fine"]}, "“Check the columns”"), ({"timestamp": ["soon"]}, "“(none)” as “Date”")],
)
def test_reader_error_names_column_controls(columns, expected_text):
    assert expected_text in get_page_error(read_reviews, pd.DataFrame(REVIEW | columns))


def test_run_conflict_error_offers_deletion(run_copy, train):
    assert "first delete the run" in get_page_error(train, run_copy.path, split="random")


def test_missing_model_error_names_training_form(run):
    assert "add MF under “Models”" in get_page_error(run.loaded.get_model, "mf")


def test_missing_held_out_note_suggests_random_split():
    assert "“A random fifth of the reviews”" in format_page_message(describe_missing_held_out("last"))


def test_memory_error_names_sample_control(monkeypatch, train, tmp_path):
    def raise_memory_error(*_, **__):
        raise MemoryError

    monkeypatch.setattr("recsys.training.request.read_reviews", raise_memory_error)
    assert "under “Sample of users”" in get_page_error(train, tmp_path)

import json
import pickle

import pytest
import torch

from recsys.core.errors import Message, Remedy, UserError, translate_memory_errors

MESSAGE = Message(
    "Cause.",
    Remedy("set_option", "columns", {"rating": "Stars"}, "To choose", Remedy("remove_option", "sheet", None, "If not")),
)


def test_user_error_names_python_parameters():
    assert str(UserError(MESSAGE)) == "Cause. To choose, pass columns={'rating': 'Stars'}, or if not, omit `sheet`."


def test_message_survives_json_round_trip():
    assert Message.from_dict(json.loads(json.dumps(MESSAGE.to_dict()))) == MESSAGE


def test_user_error_keeps_remedy_when_pickled():
    assert pickle.loads(pickle.dumps(UserError(MESSAGE))).message == MESSAGE


@pytest.mark.parametrize(
    "error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("can't allocate memory")]
)
def test_translate_memory_errors_raises_user_error(error):
    with pytest.raises(UserError, match="ran out of memory"), translate_memory_errors("Use less."):
        raise error


def test_translate_memory_errors_propagates_other_errors():
    with pytest.raises(RuntimeError, match="a bug"), translate_memory_errors("Use less."):
        raise RuntimeError("a bug")

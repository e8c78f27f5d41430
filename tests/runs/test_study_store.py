import pandas as pd

from recsys.core.errors import Message, Remedy
from recsys.runs.study_store import Trial, Variant, read_trials, write_trial

VARIANT = Variant(model="bias", config={}, modes=("history-only",), uses_text=False, key="bias-0")


def test_failed_trial_keeps_remedy_when_stored(tmp_path):
    message = Message("The encoder is missing.", Remedy("set_option", "encoder", purpose="To choose another"))
    write_trial(tmp_path, VARIANT, Trial.from_failure(3, message))
    (trial,) = read_trials(tmp_path, VARIANT)
    assert (trial.seed, trial.error, trial.error_message) == (3, message.text, message)


def test_failed_trial_loads_when_record_has_no_remedy(tmp_path):
    write_trial(tmp_path, VARIANT, Trial(0, pd.DataFrame(), {"error": "It diverged."}))
    (trial,) = read_trials(tmp_path, VARIANT)
    assert (trial.error, trial.error_message) == ("It diverged.", Message("It diverged."))

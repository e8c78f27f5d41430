import pytest

from recsys import UserError
from recsys.runs.config_resolution import describe_unused_arguments, resolve_configs


def test_resolve_configs_accepts_section_names_in_any_case(tmp_path):
    (tmp_path / "config.toml").write_text("[HNNER]\ndropout = 0.25")
    values = resolve_configs(["hnner"], "default", None, tmp_path / "config.toml", {"Hnner.epochs": 7})["hnner"]
    assert (values.dropout, values.epochs) == (0.25, 7)


@pytest.mark.parametrize(("key", "value"), [("dlur.layers", 10**6), ("dlur.factors", 2**62), ("mf.factors", [10**30])])
def test_resolve_configs_rejects_size_above_maximum(key, value):
    """No model is built here: without the check, a million layers would exhaust the machine's memory."""
    with pytest.raises(UserError, match=f"{key} must be at most"):
        resolve_configs(["dlur", "mf"], "default", None, None, {key: value})


def test_describe_unused_arguments_names_those_of_untrained_models():
    settings = {"hnner.dropout": 0.2, "dlur.epochs": 1, "topics.most": 4}
    configs = resolve_configs(["dlur-re"], "default", "some/encoder", None, settings)
    assert describe_unused_arguments(configs, "some/encoder", settings) == [
        "These settings have no effect, since their models are not trained: hnner.dropout.",
        "The encoder some/encoder has no effect, since none of the models to train uses one.",
    ]

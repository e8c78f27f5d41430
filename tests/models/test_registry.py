import pytest
from pydantic import ValidationError

from recsys.models.hnner.config import HnnerConfig
from recsys.models.registry import MODELS, format_model_name
from recsys.runs.config_resolution import resolve_configs

CONFIG_TYPES = list(dict.fromkeys(spec.model_class.config_type for spec in MODELS.values()))
CONFIG_TYPES = [config_type for config_type in CONFIG_TYPES if config_type.model_fields]


@pytest.mark.parametrize("config_type", CONFIG_TYPES)
def test_config_rejects_assignment(config_type):
    config, name = config_type(), next(iter(config_type.model_fields))
    with pytest.raises(ValidationError, match="frozen"):
        setattr(config, name, getattr(config, name))


@pytest.mark.parametrize("config_type", CONFIG_TYPES)
def test_config_describes_every_field(config_type):
    assert [name for name, field in config_type.model_fields.items() if not field.description] == []


def test_overridden_default_keeps_key_and_bounds():
    assert HnnerConfig().model_dump()["averaging"] == 1.0
    with pytest.raises(ValidationError, match="greater than or equal to 0"):
        HnnerConfig(averaging=-1)


def test_variant_inherits_base_settings_and_keeps_its_overrides():
    settings = {"hnner.dropout": 0.3, "hnner.branches": "both", "hnner-i.heads": 4}
    configs = resolve_configs(["hnner-e", "hnner-i"], "default", "some/encoder", None, settings)
    variants = configs["hnner-e"], configs["hnner-i"]
    assert [(config.dropout, config.branches, config.heads, config.encoder) for config in variants] == [
        (0.3, "explicit", 2, "some/encoder"),
        (0.3, "implicit", 4, "some/encoder"),
    ]


def test_settings_override_config_file_which_overrides_preset(tmp_path):
    (tmp_path / "config.toml").write_text("[hnner]\ndropout = 0.3\nheads = 4\n[dlur]\nlayers = 2\n")
    configs = resolve_configs(["hnner"], "paper", None, tmp_path / "config.toml", {"hnner.dropout": 0.4})
    config = configs["hnner"]
    assert (config.dropout, config.heads, config.encoder) == (0.4, 4, "google-bert/bert-base-uncased")
    assert list(configs) == ["topics", "hnner"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, f"{name.upper()} (reconstruction)") for name in ("safmr", "apse", "prl", "prs", "prsl")),
        ("ssg", "SSG (ranking: reconstruction)"),
        *((name, name.upper()) for name in ("narre", "hnner", "sasrec")),
    ],
)
def test_format_model_name_marks_reconstructions(name, expected):
    assert format_model_name(name) == expected

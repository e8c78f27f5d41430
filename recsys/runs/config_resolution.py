"""Resolve a preset, a config file and single settings to one validated config for each model."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from recsys.core.config import ENCODER_KEY, PRESETS, Config
from recsys.core.errors import UserError
from recsys.core.paths import parse_path
from recsys.data.defaults import MULTILINGUAL_COUNTERPARTS
from recsys.models.registry import DEFAULT_MODELS, DEFAULT_RATING_MODELS, MODELS, get_model_class
from recsys.runs.manifest import Manifest
from recsys.text.topics.selection import TopicsConfig

TOPICS_STAGE = "topics"
ATTRIBUTES_STAGE = "attributes"
MAX_INTEGER_SETTING = 10**12  # larger values overflow the libraries' size arithmetic
MAX_LAYER_COUNT = 1000  # layers are allocated one by one, so no allocation fails before the system kills the process


def normalize_model_name(name: str) -> str:
    return name.strip().lower()


def get_base_model_name(name: str) -> str:
    """Return the name of the model that `name` is a variant of, or `name` if it is no variant."""
    return MODELS[name].base_model or name


def build_model_config(name: str, values: Mapping[str, Any]) -> Config:
    """Return the config of model `name` from stored `values`. A missing key takes its default."""
    return get_model_class(name).config_type.build(name, "default", values)


def find_config_values(manifest: Manifest, name: str) -> dict[str, Any] | None:
    """Return the run's config of model `name`, or else one derived from a model with the same base model, or None."""
    if name in manifest.configs:
        return manifest.configs[name]
    base_name = get_base_model_name(name)
    variant_names = [variant_name for variant_name, spec in MODELS.items() if spec.base_model == base_name]
    for related_name in (base_name, *variant_names):
        if related_name in manifest.configs:
            related_values, related_overrides = manifest.configs[related_name], MODELS[related_name].overrides
            common_values = {key: value for key, value in related_values.items() if key not in related_overrides}
            return common_values | dict(MODELS[name].overrides)
    return None


def _read_config_file(path: Path) -> dict[str, Any]:
    """Return the settings of a TOML file, named SECTION.KEY."""
    try:
        sections = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the config file {path}: {error}.") from error
    except RecursionError as error:
        raise UserError(f"Cannot read the config file {path}: its arrays or tables are nested too deeply.") from error
    if top_level_keys := [name for name, values in sections.items() if not isinstance(values, dict)]:
        raise UserError(f"In {path}, put {top_level_keys[0]} under a model's heading, such as [hnner].")
    return {f"{section}.{key}": value for section, values in sections.items() for key, value in values.items()}


def _build_encoder_settings(encoder: str | Path) -> dict[str, str]:
    """Return the settings that give `encoder` to every base model that takes one."""
    directory = parse_path(encoder)
    # An absolute path lets the run find a local encoder from any working directory.
    encoder_name = str(directory.resolve() if directory.is_dir() else encoder)
    return {
        f"{name}.{ENCODER_KEY}": encoder_name
        for name, spec in MODELS.items()
        if spec.base_model is None and ENCODER_KEY in spec.model_class.config_type.list_keys()
    }


def _group_by_section(
    settings: Sequence[tuple[str, Any]], trained_sections: Collection[str]
) -> dict[str, dict[str, Any]]:
    """Return overrides by section and key. Any model is accepted, so that one file can serve many runs."""
    overrides: dict[str, dict[str, Any]] = {section: {} for section in (TOPICS_STAGE, *MODELS)}
    for setting, value in settings:
        section, _, key = setting.partition(".")
        section = normalize_model_name(section)
        if section not in overrides or not key:
            raise UserError(
                f"Setting {setting!r} should be NAME.FIELD, with NAME one of {', '.join(trained_sections)}."
            )
        overrides[section][key] = value
    return overrides


def _validate_sizes(section: str, config: Config) -> None:
    for key, value in config.model_dump().items():
        maximum = MAX_LAYER_COUNT if key == "layers" else MAX_INTEGER_SETTING
        numbers = value if isinstance(value, tuple) else (value,)
        if any(isinstance(number, int) and number > maximum for number in numbers):
            raise UserError(f"Setting {section}.{key} must be at most {maximum:,}.")


def resolve_configs(
    models: Sequence[str],
    preset: str,
    encoder: str | Path | None,
    config: str | Path | None,
    settings: Mapping[str, Any],
    *,
    multilingual: bool = False,
) -> dict[str, Config]:
    """Build the configs of a training. `settings` override `encoder`, then `config`, then `preset`.

    Args:
        models: Names in the registry.
        preset: One of PRESETS.
        encoder: The name or the directory of a pretrained encoder.
        config: The path of a TOML file.
        settings: Values by SECTION.KEY, such as {"hnner.dropout": 0.2}.
        multilingual: If True, replace the preset's English encoder wherever no argument names an encoder.

    Returns:
        The config of the topics, then those of the models in training order, by name.

    Raises:
        UserError: A model, the preset or a setting is unknown, or a value is invalid.
    """
    if preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    if not models:
        raise UserError(f"Name at least one model: {', '.join(MODELS)}.")
    requested_types = {name: get_model_class(name).config_type for name in models}
    config_types: dict[str, type[Config]] = {TOPICS_STAGE: TopicsConfig}
    config_types |= {name: requested_types[name] for name in MODELS if name in requested_types}

    file_settings = _read_config_file(parse_path(config)) if config else {}
    encoder_settings = _build_encoder_settings(encoder) if encoder else {}
    overrides = _group_by_section([*file_settings.items(), *encoder_settings.items(), *settings.items()], config_types)
    for name in requested_types:  # a variant takes its base model's settings, then its registry entry's, then its own
        overrides[name] = {**overrides[get_base_model_name(name)], **MODELS[name].overrides, **overrides[name]}

    configs = {name: config_type.build(name, preset, overrides[name]) for name, config_type in config_types.items()}
    for section, section_config in configs.items():
        _validate_sizes(section, section_config)
        counterpart = MULTILINGUAL_COUNTERPARTS.get(section_config.encoder_name or "")
        if multilingual and counterpart and ENCODER_KEY not in overrides[section]:
            configs[section] = section_config.apply_overrides({ENCODER_KEY: counterpart})
    return configs


def describe_unused_arguments(
    configs: Mapping[str, Config], encoder: str | Path | None, settings: Mapping[str, Any]
) -> list[str]:
    """Return a message for `encoder`, and one for the `settings`, that apply to no model in `configs`."""
    sections = {*configs, *(MODELS[name].base_model for name in configs if name != TOPICS_STAGE)}
    messages = []
    if unused := [key for key in settings if normalize_model_name(key.partition(".")[0]) not in sections]:
        messages.append(f"These settings have no effect, since their models are not trained: {', '.join(unused)}.")
    if encoder and not list_encoders(configs):
        messages.append(f"The encoder {encoder} has no effect, since none of the models to train uses one.")
    return messages


def list_encoders(configs: Mapping[str, Config]) -> list[str]:
    return sorted({config.encoder_name for config in configs.values() if config.encoder_name})


def select_default_models(*, has_one_item: bool) -> list[str]:
    """Return DEFAULT_MODELS, without the rankers if there is nothing to rank."""
    return [name for name in DEFAULT_MODELS if not has_one_item or name in DEFAULT_RATING_MODELS]

from typing import ClassVar

import pytest
from pydantic import Field

from recsys import UserError
from recsys.core.config import Config


class AliasedConfig(Config):
    presets: ClassVar = {"paper": {"averaging": 0}}

    ema_epochs: int = Field(2, ge=0, alias="averaging")
    dropout: float = 0.1


def test_build_applies_preset_then_overrides_by_key():
    assert AliasedConfig.build("toy", "paper", {}).ema_epochs == 0
    assert AliasedConfig.build("toy", "paper", {"averaging": 5}).ema_epochs == 5


def test_config_serializes_by_key():
    assert AliasedConfig().model_dump() == {"averaging": 2, "dropout": 0.1}


def test_build_rejects_attribute_name_and_lists_keys():
    with pytest.raises(UserError, match=r"no setting toy.ema_epochs. The settings of toy: averaging, dropout\."):
        AliasedConfig.build("toy", "default", {"ema_epochs": 5})


def test_build_names_key_when_value_is_invalid():
    with pytest.raises(UserError, match=r"Setting toy\.averaging"):
        AliasedConfig.build("toy", "default", {"averaging": -1})


def test_apply_overrides_keeps_other_values():
    config = AliasedConfig(dropout=0.5).apply_overrides({"averaging": 7})
    assert config.model_dump() == {"averaging": 7, "dropout": 0.5}

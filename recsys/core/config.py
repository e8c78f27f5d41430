"""The base of every frozen, validated config."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from recsys.core.errors import UserError

PRESETS = ("default", "best", "paper")
ENCODER_KEY = "encoder"


class Config(BaseModel):
    """A setting's key is its field's alias, or the field's name if it has no alias.

    Users type the key, and it is stored in the manifest and hashed into directory names. Code reads the attribute.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True
    )

    presets: ClassVar[dict[str, dict[str, Any]]] = {}  # each preset's overrides of the defaults, by key

    @property
    def encoder_name(self) -> str | None:
        """The name or the directory of the pretrained encoder, for a model that has one."""
        return getattr(self, ENCODER_KEY, None)

    @classmethod
    def list_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def build(cls, section: str, preset: str, overrides: Mapping[str, Any]) -> Self:
        """Return the config of `preset` with `overrides` applied.

        Args:
            section: The model's name, or "topics", for error messages.
            preset: One of PRESETS.
            overrides: Values by key. An aliased attribute's name is not accepted.

        Raises:
            UserError: A key is unknown, or its value is invalid.
        """
        try:
            return cls.model_validate({**cls.presets.get(preset, {}), **overrides}, by_alias=True, by_name=False)
        except ValidationError as error:
            detail = error.errors()[0]
            setting = ".".join([section, *map(str, detail["loc"][:1])])
            if detail["type"] == "extra_forbidden":
                keys = ", ".join(cls.list_keys()) or "none"
                raise UserError(f"There is no setting {setting}. The settings of {section}: {keys}.") from error
            raise UserError(f"Setting {setting}: {detail['msg'].removeprefix('Value error, ')}.") from error

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """Return a validated copy with `overrides`, which are values by key."""
        return self.model_validate({**self.model_dump(), **overrides}, by_alias=True, by_name=False)

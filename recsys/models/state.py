"""The arrays that a model holds beside its network's weights."""

from dataclasses import dataclass, field, fields
from typing import ClassVar, Self

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class ArrayState:
    """The base of a dataclass whose fields are all arrays.

    Attributes:
        stored_names: The array name in a checkpoint of each field that is not stored under the field's name.
    """

    stored_names: ClassVar[dict[str, str]] = {}

    @classmethod
    def _get_array_names(cls) -> dict[str, str]:
        return {field.name: cls.stored_names.get(field.name, field.name) for field in fields(cls)}

    def to_arrays(self) -> Arrays:
        return {array_name: getattr(self, name) for name, array_name in self._get_array_names().items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Build the state from its entries in `arrays`, and ignore the others."""
        return cls(**{name: arrays[array_name] for name, array_name in cls._get_array_names().items()})


@dataclass(frozen=True)
class ModelArrays:
    """All of a model's arrays, by the name that they have in a checkpoint.

    Attributes:
        fitted_arrays: What is solved in closed form. It depends on training and validation reviews only.
        text_states: The trained model's representation of the run's text, test reviews included.
    """

    fitted_arrays: Arrays = field(default_factory=dict)
    text_states: Arrays = field(default_factory=dict)

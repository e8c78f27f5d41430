"""The errors and messages that reach users. Each carries its remedy as data, which a front end puts into words."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

Action = Literal["set_option", "remove_option", "retrain", "add_model", "rerun_study"]

# torch and NumPy report a failed or an impossible allocation as RuntimeError or ValueError.
_ALLOCATION_FAILURE = re.compile(
    r"out of memory|not enough memory|can't allocate memory|bad_alloc|size calculation overflowed|array is too big"
)


@dataclass(frozen=True)
class Remedy:
    """What the user can do, independent of the front end.

    Attributes:
        action: The type of remedy.
        option: The name of the Python parameter to set or remove, such as "split". With "retrain", a parameter to
            add to the repeated training, such as "overwrite".
        value: A JSON value to suggest for `option`, such as "random" or {"rating": "Stars"}, or the model's name for
            "add_model". None leaves the choice to the user.
        purpose: An opening clause without its comma, such as "To keep those rows".
        alternative: A second remedy, joined with "or".
    """

    action: Action
    option: str | None = None
    value: Any = None
    purpose: str = ""
    alternative: "Remedy | None" = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        alternative = fields.get("alternative")
        return replace(cls(**fields), alternative=cls.from_dict(alternative) if alternative else None)


@dataclass(frozen=True)
class Message:
    """Whole sentences that name no flag and no control, and an optional remedy. `str` words it for Python."""

    text: str
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return format_message(self, format_python_instruction)

    @property
    def remedies(self) -> list[Remedy]:
        """The remedy, followed by its alternatives."""
        remedies, remedy = [], self.remedy
        while remedy:
            remedies.append(remedy)
            remedy = remedy.alternative
        return remedies

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["text"], Remedy.from_dict(fields["remedy"]) if fields["remedy"] else None)


class UserError(ValueError):
    """A mistake that the user can fix. `message` holds the cause, and `remedy` what to do, as a record."""

    def __init__(self, message: str | Message, *, remedy: Remedy | None = None) -> None:
        self.message = Message(message, remedy) if isinstance(message, str) else message
        super().__init__(self.message)

    @property
    def remedy(self) -> Remedy | None:
        return self.message.remedy

    def add_prefix(self, sentence: str) -> None:
        """Put `sentence` before the message's text. The error keeps its type and its remedy."""
        self.message = replace(self.message, text=f"{sentence} {self.message.text}")
        self.args = (self.message,)


class WriteError(UserError):
    """A file cannot be written, as on a full disk."""


def format_python_instruction(remedy: Remedy) -> str:
    """Return a lower-case imperative clause that names the Python parameter."""
    argument = f"`{remedy.option}`" if remedy.value is None else f"{remedy.option}={remedy.value!r}"
    match remedy.action:
        case "set_option":
            return f"set {argument}" if remedy.value is None else f"pass {argument}"
        case "remove_option":
            return f"omit `{remedy.option}`"
        case "retrain":
            return "repeat the run's `recsys.train` call" + (f" with {argument}" if remedy.option else "")
        case "add_model":
            models = "`models`" if remedy.value is None else f"models={remedy.value!r}"
            return f"repeat the run's `recsys.train` call with {models}"
        case "rerun_study":
            return "repeat the `run.study` call"


def format_message(message: str | Message, format_instruction: Callable[[Remedy], str]) -> str:
    """Return the text of `message`, followed by its remedy in one front end's terms.

    Args:
        message: A plain string is returned unchanged.
        format_instruction: Returns a lower-case imperative clause for one remedy, without its purpose or alternative.
    """
    if isinstance(message, str):
        return message
    instructions = []
    for remedy in message.remedies:
        instruction = format_instruction(remedy)
        if remedy.purpose:
            instruction = f"{remedy.purpose[0].lower()}{remedy.purpose[1:]}, {instruction}"
        instructions.append(instruction)
    if not instructions:
        return message.text
    sentence = ", or ".join(instructions)
    return f"{message.text} {sentence[0].upper()}{sentence[1:]}."


@contextmanager
def translate_memory_errors(advice: str, remedy: Remedy | None = None) -> Iterator[None]:
    """Turn an allocation failure in the block into a UserError whose message ends with `advice` and `remedy`."""
    try:
        yield
    except UserError:
        raise
    except (MemoryError, RuntimeError, ValueError) as error:
        if isinstance(error, MemoryError) or _ALLOCATION_FAILURE.search(str(error)):
            raise UserError(f"ReviewLens ran out of memory. {advice}", remedy=remedy) from error
        raise

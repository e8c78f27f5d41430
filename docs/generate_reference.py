"""Generate the reference pages from the argument parser, the public docstrings and the config classes.

    python docs/generate_reference.py

Each page keeps its text down to MARKER, and the rest is replaced. The output uses neither argparse's formatter nor the
`repr` of a type, since both depend on the Python version, and the former also on the terminal's width.
"""

import argparse
import ast
import inspect
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import recsys
from recsys.cli.parser import build_parser
from recsys.core.config import PRESETS, Config
from recsys.models.registry import MODELS
from recsys.text.topics.selection import TopicsConfig

REFERENCE_DIRECTORY = Path(__file__).parent / "reference"
MARKER = "<!-- The rest of this page is written by docs/generate_reference.py. -->"
MAX_CODE_WIDTH = 100
SECTION_HEADING = re.compile(r"^(Args|Attributes|Raises|Returns|Examples?|Notes?):\n", re.MULTILINE)
TABLE_SECTIONS = {"Args": "parameter", "Attributes": "attribute", "Raises": "exception"}
CONSTRAINT_SYMBOLS = {
    "minimum": "≥",
    "exclusiveMinimum": ">",
    "maximum": "≤",
    "exclusiveMaximum": "<",
    "multipleOf": "multiple of",
}


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table. Line breaks in a cell become spaces, and `|` is escaped."""
    lines = [header, ["---"] * len(header), *rows]
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def format_code_list(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


# The command line


def format_argument(action: argparse.Action) -> str:
    """Return the argument as it is typed, such as `--out FILE`, without the brackets of an optional one."""
    tokens = action.option_strings[-1:]
    if action.nargs != 0:
        name = tokens[0].lstrip("-") if tokens else action.dest
        placeholder = str(action.metavar or name.upper())
        tokens.append(f"{placeholder}..." if action.nargs in ("*", "+") else placeholder)
    return " ".join(tokens)


def format_synopsis(name: str, actions: Sequence[argparse.Action]) -> str:
    tokens = ["recsys", name]
    for action in actions:
        if not action.option_strings:
            tokens.append(f"[{format_argument(action)}]" if action.nargs in ("?", "*") else format_argument(action))
    tokens += [format_argument(action) for action in actions if action.option_strings and action.required]
    return " ".join([*tokens, "[options]"])


def format_argument_help(action: argparse.Action) -> str:
    clauses = [action.help % vars(action)] if action.help else []
    if action.choices:
        clauses.append(f"one of {format_code_list(action.choices)}")
    return "; ".join(clauses)


def generate_cli_blocks() -> Iterator[str]:
    [subparsers] = [action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)]
    parsers = subparsers.choices
    yield format_table(
        ["command", "purpose"],
        [[f"[`{name}`](#recsys-{name})", parser.description or ""] for name, parser in parsers.items()],
    )
    for name, parser in parsers.items():
        actions = [action for action in parser._actions if action.dest != "help"]
        yield f"## recsys {name}"
        yield f"```\n{format_synopsis(name, actions)}\n```"
        yield format_table(
            ["argument", "meaning"],
            [[f"`{format_argument(action)}`", format_argument_help(action)] for action in actions],
        )


# The Python API


def format_signature(name: str, function: Callable[..., Any]) -> str:
    """Return the signature with its annotations as the source spells them, one parameter a line if it is long."""
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(definition, ast.FunctionDef)
    arguments = definition.args

    def format_parameter(argument: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    parameters = [text for text in map(format_parameter, arguments.args, defaults) if text != "self"]
    if arguments.kwonlyargs:
        parameters += ["*", *map(format_parameter, arguments.kwonlyargs, arguments.kw_defaults)]
    returns = f" -> {ast.unparse(definition.returns)}" if definition.returns else ""
    signature = f"{name}({', '.join(parameters)}){returns}"
    if len(signature) <= MAX_CODE_WIDTH:
        return signature
    return "\n".join([f"{name}(", *(f"    {parameter}," for parameter in parameters), f"){returns}"])


def generate_docstring_blocks(docstring: str | None) -> Iterator[str]:
    """Convert a Google-style docstring to Markdown blocks. An empty one yields none."""
    introduction, *sections = SECTION_HEADING.split(inspect.cleandoc(docstring or ""))
    if introduction.strip():
        yield introduction.strip()
    for heading, indented_body in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented_body).strip()
        if heading in TABLE_SECTIONS:
            entries = [entry.partition(":") for entry in re.split(r"\n+(?=\S)", body)]
            rows = [[f"`{name}`", description] for name, _, description in entries]
            yield format_table([TABLE_SECTIONS[heading], "meaning"], rows)
        elif heading.startswith("Example"):
            yield f"```\n{body}\n```"
        else:
            yield f"**{heading}:** {body}"


def generate_api_blocks() -> Iterator[str]:
    for name in ("train", "load", "Run", "UserError"):
        public_object = getattr(recsys, name)
        yield f"## recsys.{name}"
        if not inspect.isclass(public_object):
            yield f"```python\n{format_signature(f'recsys.{name}', public_object)}\n```"
        yield from generate_docstring_blocks(public_object.__doc__)
        if public_object is recsys.Run:
            yield from generate_run_member_blocks()


def generate_run_member_blocks() -> Iterator[str]:
    for name, member in vars(recsys.Run).items():
        if name.startswith("_"):
            continue
        yield f"### Run.{name}"
        if inspect.isfunction(member):
            yield f"```python\n{format_signature(f'run.{name}', member)}\n```"
        yield from generate_docstring_blocks(member.__doc__)


# The configuration


def format_value(value: object) -> str:
    """Return `value` as inline code, in the syntax of TOML and of `--set`."""
    return f"`{json.dumps(value)}`"


def format_allowed_values(schema: Mapping[str, Any]) -> str:
    """Describe the JSON schema of one field."""
    if "enum" in schema:
        return format_code_list(schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(format_allowed_values, schema["anyOf"]))
    if schema["type"] == "array":
        return f"list, each {format_allowed_values(schema['items'])}"
    constraints = [f"{symbol} {schema[name]:g}" for name, symbol in CONSTRAINT_SYMBOLS.items() if name in schema]
    return f"{schema['type']} {', '.join(constraints)}"


def get_field_description(config_type: type[Config], name: str) -> str:
    """A subclass that changes only a field's default inherits its description."""
    fields = [base.model_fields.get(name) for base in config_type.__mro__ if issubclass(base, Config)]
    return next((field.description for field in fields if field and field.description), "")


def format_config_table(config_type: type[Config]) -> str:
    schemas = config_type.model_json_schema()["properties"]
    presets = [preset for preset in PRESETS if config_type.presets.get(preset)]
    preset_configs = [config_type.model_validate(config_type.presets[preset]) for preset in presets]
    rows = []
    for name, field in config_type.model_fields.items():
        key = field.alias or name
        preset_values = [getattr(config, name) for config in preset_configs]
        preset_cells = ["" if value == field.default else format_value(value) for value in preset_values]
        description = get_field_description(config_type, name)
        rows.append(
            [f"`{key}`", format_value(field.default), *preset_cells, format_allowed_values(schemas[key]), description]
        )
    return format_table(["key", "default", *presets, "values", "meaning"], rows)


def generate_configuration_blocks() -> Iterator[str]:
    yield "## topics"
    yield format_config_table(TopicsConfig)

    names_by_config: dict[type[Config], list[str]] = {}
    for name, spec in MODELS.items():
        if spec.model_class.config_type.model_fields:
            names_by_config.setdefault(spec.model_class.config_type, []).append(name)
    # A section takes the name of the model that has the fewest overrides.
    config_by_section = {
        min(names, key=lambda name: len(MODELS[name].overrides)): config_type
        for config_type, names in names_by_config.items()
    }
    for section, config_type in sorted(config_by_section.items()):
        yield f"## {section}"
        yield format_config_table(config_type)
        names = names_by_config[config_type]
        if len(names) > 1 or MODELS[section].overrides:
            yield "Each of these models has the keys above, with these changes to the defaults:"
            yield format_table(["model", "changes"], [[f"`{name}`", format_overrides(name)] for name in names])

    yield "## Models without settings"
    yield format_code_list(name for name, spec in MODELS.items() if spec.model_class.config_type not in names_by_config)


def format_overrides(model_name: str) -> str:
    overrides = MODELS[model_name].overrides
    return format_code_list(f"{key} = {json.dumps(value)}" for key, value in overrides.items()) or "none"


GENERATORS = {
    "cli.md": generate_cli_blocks,
    "python-api.md": generate_api_blocks,
    "configuration.md": generate_configuration_blocks,
}


def render_page(name: str) -> str:
    """Return the current content of the page `name`, a key of GENERATORS."""
    introduction = (REFERENCE_DIRECTORY / name).read_text(encoding="utf-8").partition(MARKER)[0]
    return "\n\n".join([introduction.rstrip(), MARKER, *GENERATORS[name]()]) + "\n"


def main() -> None:
    for name in GENERATORS:
        (REFERENCE_DIRECTORY / name).write_text(render_page(name), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()

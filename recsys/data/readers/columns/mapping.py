"""Which of a table's columns holds the user, the item, the rating and the rest, by name and by content."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.columns import ids, names, values
from recsys.data.readers.columns.candidates import ITEM, USER, Candidates, TableContext, is_library
from recsys.data.readers.columns.names import FIELDS, normalize_name, rank_name
from recsys.data.readers.columns.profile import Column
from recsys.data.readers.table import Table

JOIN_SEPARATOR = "+"  # `text=Pros+Cons` joins columns

# In the order in which the fields are settled. A candidate for one field is not offered to a later one.
_NAME_FINDERS = {
    ITEM: ids.find_item_by_name,
    USER: ids.find_user_by_name,
    "rating": values.find_rating_by_name,
    "timestamp": values.find_date_by_name,
    "split": values.find_split_by_name,
    "synthetic": values.find_synthetic_by_name,
    "text": values.find_text_by_name,
}
_CONTENT_FINDERS = {
    "rating": values.find_rating_by_content,
    "timestamp": values.find_date_by_content,
    "split": values.find_split_by_content,
    "text": values.find_text_by_content,
}
_ABSENCE_CONDITIONS = {USER: "it has no users", ITEM: "all reviews are of one item", "text": "it has no text"}


class AmbiguousColumnsError(UserError):
    """The user has to choose among the file's `columns`. `candidates` holds, by field, those that could serve."""

    def __init__(self, message: str, *, remedy: Remedy, columns: list[str], candidates: dict[str, list[str]]) -> None:
        super().__init__(message, remedy=remedy)
        self.columns = columns
        self.candidates = candidates


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The result of matching fields to the columns of a table."""

    candidates: dict[str, list[str]]  # field: the columns that fit, for every requested field
    sources: dict[str, list[str]]  # field: its column, or for the text the several that are joined
    profiles: dict[str, Column]  # by column name

    @property
    def columns(self) -> dict[str, str]:
        """The column name of each settled field, in the form of the `columns` option."""
        return {field: JOIN_SEPARATOR.join(source) for field, source in self.sources.items()}

    @property
    def ambiguous_fields(self) -> list[str]:
        """The fields that the user has to settle."""
        return [field for field, column_names in self.candidates.items() if column_names and field not in self.sources]

    @property
    def inferred_fields(self) -> list[str]:
        """The settled fields whose column has no name that says so."""
        return [
            field
            for field, column_names in self.sources.items()
            if not all(rank_name(field, name) for name in column_names)
        ]

    @property
    def used_names(self) -> set[str]:
        return {name for column_names in self.sources.values() for name in column_names}

    @property
    def unused(self) -> list[Column]:
        used_names = self.used_names
        return [column for name, column in self.profiles.items() if name not in used_names]


def format_column_list(column_names: Sequence[str]) -> str:
    return f"Its columns are: {', '.join(name[:40] for name in column_names[:40])}."


def find_columns(name: str, column_names: Sequence[str]) -> list[str]:
    """Return the columns that `name` means: an exact match, else any spelling of it. "2" means "column 2"."""
    unwrapped = re.sub(r"\.(label|value)$", "", name)  # a JSON value that the reader has taken out of its wrapper
    spellings = (normalize_name(name), f"column{name}")
    if name in column_names:
        return [name]
    if unwrapped in column_names:
        return [unwrapped]
    return [other for other in column_names if normalize_name(other) in spellings]


def _resolve_override(field: str, name: str, profiles: Mapping[str, Column]) -> Candidates:
    """Return the candidates that the user's choice `name` gives for `field`."""
    if not name:
        return Candidates()
    column_names = list(profiles)
    if matches := find_columns(name, column_names):
        return Candidates([profiles[match] for match in matches])
    joined_matches = [find_columns(joined_name.strip(), column_names) for joined_name in name.split(JOIN_SEPARATOR)]
    if field == "text" and all(len(matches) == 1 for matches in joined_matches):
        return Candidates([profiles[matches[0]] for matches in joined_matches], is_joined=True)
    raise AmbiguousColumnsError(
        f"It has no column '{name}'. {format_column_list(column_names)}",
        remedy=Remedy("set_option", "columns", purpose=f"To name the {field} column"),
        columns=column_names,
        candidates={},
    )


def select_columns(table: Table, fields: Sequence[str], overrides: Mapping[str, str]) -> Selection:
    """Match `fields` to the columns of `table.head`.

    Args:
        table: The open table.
        fields: The fields to look for. Without "rating" the table holds pairs, whose text is found by name only:
            prose under another name may as well be the analyst's notes.
        overrides: The user's choices, from field to column name. An empty name leaves the field out.
    """
    if unknown_fields := [field for field in overrides if field not in FIELDS]:
        raise UserError(f"'{unknown_fields[0]}' is not a field of `columns`. Use one of: {', '.join(FIELDS)}.")
    profiles = {name: Column(name, cells) for name, cells in table.head.items()}
    sheet_column = profiles.get(table.layout.sheet_column or "")
    candidates_by_field = {
        field: _resolve_override(field, overrides[field], profiles) for field in fields if field in overrides
    }

    def build_context() -> TableContext:
        reserved_columns = {
            sheet_column,
            *(column for entry in candidates_by_field.values() for column in entry.columns),
        }
        return TableContext(
            columns=list(profiles.values()),
            unused=[column for column in profiles.values() if column not in reserved_columns and not column.is_nested],
            selected={field: entry.selected for field, entry in candidates_by_field.items() if entry.selected},
            has_header=table.layout.header_row != 0,
            is_complete=table.is_complete,
        )

    def is_unresolved(field: str) -> bool:
        return field in fields and field not in overrides and not candidates_by_field.get(field, Candidates()).columns

    content_finders = _CONTENT_FINDERS if "rating" in fields else {"text": values.find_empty_text}
    for field, find_candidates in [*_NAME_FINDERS.items(), *content_finders.items()]:
        if is_unresolved(field):
            candidates_by_field[field] = find_candidates(build_context())
    if id_fields := list(filter(is_unresolved, (ITEM, USER))):
        candidates_by_field |= ids.find_ids_by_content(id_fields, build_context())
    if sheet_column and is_unresolved(ITEM):
        candidates_by_field[ITEM] = Candidates([sheet_column])

    names_by_field = {field: [column.name for column in candidates_by_field[field].columns] for field in fields}
    sources = {field: names_by_field[field] for field in fields if candidates_by_field[field].selected}
    candidates = names_by_field | {field: [JOIN_SEPARATOR.join(source)] for field, source in sources.items()}
    return Selection(candidates=candidates, sources=sources, profiles=profiles)


def _suggest_columns(selection: Selection, overrides: Mapping[str, str]) -> dict[str, str]:
    """Return a `columns` option that settles every ambiguous field, and keeps what is already settled."""
    suggestion = {field: selection.columns[field] for field in selection.inferred_fields} | dict(overrides)
    if any(len(selection.candidates[field]) > 1 for field in selection.ambiguous_fields if field != "timestamp"):
        # Or a candidate that loses would come up again as the user or the item.
        suggestion |= {field: "" for field in (USER, ITEM) if not selection.candidates[field]}
    for field in sorted(
        selection.ambiguous_fields, key=lambda field: (len(selection.candidates[field]), field == USER)
    ):
        suggestion[field] = next((name for name in selection.candidates[field] if name not in suggestion.values()), "")
    return {field: suggestion[field] for field in FIELDS if field in suggestion}


def _is_item_metadata(selection: Selection) -> bool:
    """Whether the table describes items: each occurs once, and no name shows a user or a review."""
    named_fields = set(selection.columns) - set(selection.inferred_fields)
    if ITEM not in named_fields or USER in named_fields or is_library(selection.profiles.values()):
        return False
    item = selection.profiles[selection.columns[ITEM]]
    texts = [selection.profiles[name] for name in selection.sources.get("text", [])]
    has_reviews = "text" in named_fields or any(
        "rating" in named_fields or text.is_named(names.REVIEW) for text in texts
    )
    return not has_reviews and item.filled_count >= 20 and item.repeat_fraction < 0.1


def _describe_ambiguity(field: str, candidate_names: Sequence[str]) -> str:
    *leading_names, last_name = map(repr, candidate_names)
    if not leading_names:
        return f"The column {last_name} could be the {field}."
    return f"The columns {', '.join(leading_names)} and {last_name} could each be the {field}."


def _build_ambiguity_remedy(selection: Selection, overrides: Mapping[str, str]) -> Remedy:
    """Suggest the likeliest columns. Each alternative omits one ambiguous field that a table may lack."""
    suggestion = _suggest_columns(selection, overrides)
    alternative = None
    for field in reversed(selection.ambiguous_fields):
        if field in _ABSENCE_CONDITIONS and suggestion[field]:
            purpose = f"if {_ABSENCE_CONDITIONS[field]}"
            alternative = Remedy("set_option", "columns", suggestion | {field: ""}, purpose, alternative)
    return Remedy("set_option", "columns", suggestion, purpose="To choose", alternative=alternative)


def validate_selection(selection: Selection, required_fields: Sequence[str], overrides: Mapping[str, str]) -> None:
    """Raise AmbiguousColumnsError if a field is ambiguous, a required one is missing, or a column has two roles."""
    column_names = list(selection.profiles)

    def build_error(message: str, remedy: Remedy) -> AmbiguousColumnsError:
        return AmbiguousColumnsError(message, remedy=remedy, columns=column_names, candidates=selection.candidates)

    items_remedy = None
    if "rating" in required_fields and not overrides and _is_item_metadata(selection):
        items_remedy = Remedy("set_option", "items", purpose="for a file of item titles")
    if missing_fields := [field for field in required_fields if not selection.candidates[field]]:
        raise build_error(
            f"No column was found for {', '.join(missing_fields)}. {format_column_list(column_names)}",
            Remedy("set_option", "columns", purpose="To name yours", alternative=items_remedy),
        )
    if items_remedy:
        raise build_error(
            "It has one row for each item, and no column for a user or for review text. "
            f"{format_column_list(column_names)}",
            replace(items_remedy, alternative=Remedy("set_option", "columns", purpose="if these are reviews")),
        )
    if selection.ambiguous_fields:
        sentences = [_describe_ambiguity(field, selection.candidates[field]) for field in selection.ambiguous_fields]
        raise build_error(" ".join(sentences), _build_ambiguity_remedy(selection, overrides))
    for (field, name), (other_field, other_name) in combinations(selection.columns.items(), 2):
        if name == other_name:
            raise build_error(
                f"The column '{name}' cannot be both the {field} and the {other_field}.",
                Remedy("set_option", "columns", purpose="To choose one for each"),
            )

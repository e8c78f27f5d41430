"""Formatting of counts in sentences."""


def pluralize(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` with its noun, such as "1 review" or "1,200 reviews". `plural` defaults to `noun` plus "s"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"

"""JSON: the keys of `Document.value` at the top level, followed by the provenance and the legend."""

import json

from recsys.explain.document import Document


def render(document: Document) -> bytes:
    legend = {key.name: key.meaning for key in document.legend}
    value = {name: field for name, field in document.value.items() if name != "provenance"}
    value |= {"provenance": dict(document.provenance), "legend": legend}  # last, for `overwrite`'s signature
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace")

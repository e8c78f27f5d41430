"""A self-contained web page, and the fragments that the dashboard and notebooks embed."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from recsys.explain.document import (
    Bar,
    Block,
    Cell,
    Document,
    Figures,
    Heading,
    Paragraph,
    Span,
    Table,
    convert_to_spans,
    get_cell_fill,
)

# Every rule is scoped to .reviewlens and every grey is translucent, so that a notebook keeps its styles and its theme.
_STYLESHEET = Path(__file__).with_name("document.css").read_text(encoding="utf-8")
_PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
@page {{ margin: 18mm }}
body {{ margin: 0; color: #1c2128; background: #fff }}
@media screen {{ body {{ max-width: 60rem; margin: 3rem auto; padding: 0 1.2rem }} }}
</style>
</head>
<body>
{fragment}
</body>
</html>
"""


def render(document: Document) -> bytes:
    return _PAGE_TEMPLATE.format(title=_render_text(document.title), fragment=render_fragment(document)).encode()


def render_fragment(document: Document) -> str:
    """Return `document` as one `div` element that includes its stylesheet."""
    blocks = "\n".join(map(_render_block, document.body))
    # The last two classes stop a notebook's MathJax from reading "$" as mathematics.
    return (
        f'<div class="reviewlens tex2jax_ignore mathjax_ignore">\n<style>\n{_STYLESHEET}</style>\n'
        f"<h1>{_render_text(document.title)}</h1>\n{blocks}\n</div>"
    )


def render_spans(spans: Sequence[Span]) -> str:
    """Return escaped inline HTML that needs no stylesheet."""
    return _render_text(spans)


def _render_span(span: Span) -> str:
    declarations = []
    if span.shade:
        declarations.append(f"background:{span.shade.css};border-radius:2px")
    if span.bold:
        declarations.append("font-weight:600")
    if span.italic:
        declarations.append("font-style:italic")
    if span.strike:
        declarations.append("text-decoration:line-through")
    values = {"style": ";".join(declarations), "title": span.hover}
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in values.items() if value)
    return f"<span{attributes}>{escape(span.text)}</span>" if attributes else escape(span.text)


def _render_text(cell: Cell) -> str:
    return "".join(map(_render_span, convert_to_spans(cell)))


def _render_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level + 1}>{_render_text(text)}</h{level + 1}>"
        case Paragraph(text, style):
            return f'<p class="{style}" dir="auto">{_render_text(text)}</p>'
        case Figures(values):
            cards = "".join(f"<div>{_render_text(label)}<b>{number.text}</b></div>" for label, number in values)
            return f'<div class="figures">{cards}</div>'
        case _:
            return _render_table(block.to_table())


def _render_table(table: Table) -> str:
    numeric_mask = table.numeric_column_mask
    columns = "".join(f'<col style="width:{fraction:.1%}">' for fraction in table.width_fractions)
    head = f"<thead>{_render_row(table.header, 'th', numeric_mask)}</thead>" if table.header else ""
    rows = "".join(_render_row(cells, "td", numeric_mask) for cells in table.rows)
    return f'<div class="scroll"><table><colgroup>{columns}</colgroup>{head}<tbody>{rows}</tbody></table></div>'


def _render_row(cells: Sequence[Cell], tag: str, numeric_mask: Sequence[bool]) -> str:
    elements = (_render_cell(cell, tag, is_numeric) for cell, is_numeric in zip(cells, numeric_mask, strict=True))
    return f"<tr>{''.join(elements)}</tr>\n"


def _render_cell(cell: Cell, tag: str, is_numeric: bool) -> str:
    if isinstance(cell, Bar):
        start, length = cell.extent
        style = f"margin-left:{start:.1%};width:{length:.1%};background:#{cell.color}"
        return f'<td><div class="bar" style="{style}"></div></td>'
    attributes = ' class="number"' if is_numeric else ""
    if fill := get_cell_fill(cell):
        attributes += f' style="background:{fill.css}"'
    return f'<{tag}{attributes} dir="auto">{_render_text(cell)}</{tag}>'

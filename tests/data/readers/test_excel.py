import io

import pandas as pd
import pytest

from recsys.data.readers.attributes import get_attributes
from recsys.data.readers.excel import AmbiguousSheetError
from tests.data.readers.exports import EXPORTS, ROW_COUNT, build_export
from tests.data.readers.formats import FRAME, build_workbook


def test_sheet_is_selected_by_content(read_content):
    data, _ = build_export(EXPORTS["dutch"])
    summary = pd.DataFrame({"product": ["a", "b"], "rating": [4.5, 3.2]})
    reviews = read_content(build_workbook(Summary=summary, Data=data))
    assert (reviews.layout.sheets, len(reviews.table)) == (("Data",), ROW_COUNT)


def test_sheets_are_ambiguous_when_smaller_one_has_known_names(read_content):
    data, _ = build_export(EXPORTS["dutch"])
    example, _ = build_export(EXPORTS["shop plugin"])
    content = build_workbook(Example=example.head(2), Data=data)
    with pytest.raises(AmbiguousSheetError, match="sheets Example, Data could each serve") as error:
        read_content(content)
    remedy = error.value.remedy
    assert (remedy.option, remedy.value) == ("sheet", "Example")
    assert read_content(content, sheet=remedy.value).layout.sheets == ("Example",)


def test_error_lists_sheets_when_sheet_is_unknown(read_content):
    with pytest.raises(AmbiguousSheetError, match=r"no sheet 'Nope'\. Its sheets are: Sheet, Data") as error:
        read_content(build_workbook(Data=FRAME), sheet="Nope")
    assert (error.value.sheets, error.value.remedy.option) == (("Sheet", "Data"), "sheet")


def test_sheets_are_concatenated_when_columns_match(read_content):
    data, _ = build_export(EXPORTS["shop plugin"])
    reviews = read_content(build_workbook(May=data[:50], June=data[50:].iloc[:, ::-1]))
    assert reviews.table.text.tolist() == data.body.tolist()
    assert get_attributes(reviews.table).sheet.value_counts().to_dict() == {"May": 50, "June": 70}


def test_vertically_merged_cells_fill_every_row(read_content):
    frame, _ = build_export("Product=item_name | Nr=index | Rating=stars")
    frame = frame.sort_values("Product").head(40).assign(Review="It is fine.")
    buffer = io.BytesIO()
    frame.set_index(["Product", "Nr"]).to_excel(buffer)  # pandas merges the cells of the outer index
    assert read_content(buffer.getvalue()).table.item_id.tolist() == frame.Product.tolist()

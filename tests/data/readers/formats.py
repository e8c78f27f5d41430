"""One small table in every supported file format."""

import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd

HEADER = ["user_id", "item_id", "rating", "text", "timestamp"]
ROWS = [
    ["007", "0123", 4.5, 'A café’s "best"; warm,\nloud | cheap', 1700000000],
    ["NA", "1e3", 2.0, "", 1700086400],
    ["-u3", "0123", 5.0, "Paid 20$, worth 5€", 1700172800],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
RECORDS = FRAME.to_dict("records")
CSV = FRAME.to_csv(index=False, lineterminator="\n")
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_workbook(**sheets):
    """Return an .xlsx file. Each sheet is a list of rows or a DataFrame."""
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        if isinstance(rows, pd.DataFrame):
            rows = [list(rows), *rows.to_numpy().tolist()]
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


CONTENT_BY_FORMAT = {
    "csv": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "index column": FRAME.to_csv(),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows-1252": CSV.replace("\n", "\r\n").encode("cp1252"),
    "title and empty rows": "Reviews, March\n\n" + CSV + "\n,,,,\n",
    "gzip": gzip.compress(CSV.encode()),
    "zip from a mac": build_zip({"a/reviews.csv": CSV, "__MACOSX/a/._reviews.csv": "x"}),
    "json lines": JSON_LINES,
    "json lines in utf-16": JSON_LINES.encode("utf-16"),
    "json array": json.dumps(RECORDS, indent=2),
    "json wrapper": json.dumps({"count": 3, "reviews": RECORDS}),
    "json by column": FRAME.to_json(),
    "python lines": "\n".join(map(repr, RECORDS)),
    "parquet": FRAME.to_parquet(),
    "parquet in gzip": gzip.compress(FRAME.to_parquet()),
    "xlsx": build_workbook(Notes=[["By", "me"]], Data=[["Reviews"], [], HEADER, *ROWS]),
    "xlsx in zip": build_zip({"reviews.xlsx": build_workbook(Data=[HEADER, *ROWS])}),
}

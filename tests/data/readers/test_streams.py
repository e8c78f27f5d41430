import gzip
import json

import pytest

from recsys.core.errors import UserError
from recsys.data.readers import streams
from recsys.data.readers.reviews import read_pairs, read_reviews
from tests.data.readers.formats import (
    CSV,
    RECORDS,
    build_zip,
)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Świetny dźwięk, szybka wysyłka", "cp1250"),
        ("Отличный чайник, но он шумит", "cp1251"),
        ("とても良い商品です。音が静か。", "shift_jis"),
        ("质量很好，物流很快", "gbk"),
    ],
)
def test_encoding_is_detected_for_other_code_pages(write_file, text, encoding):
    assert read_pairs(write_file(f'user,item,text\nu,i,"{text}"'.encode(encoding)))["text"][0] == text


def test_utf8_is_rejected_when_it_has_invalid_byte(write_file):
    with pytest.raises(UserError, match="mixes UTF-8"):
        read_pairs(write_file("user,item,text\nu,i,Très bon café et déjà usé".encode() + b"\x92"))


def test_encoding_is_windows_1252_for_western_accents(write_file):
    text = "Ótima promoção… hyvää, Größe “€€€”, déjà"
    assert read_pairs(write_file(f'user,item,text\nu,i,"{text}"'.encode("cp1252")))["text"][0] == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_encoding_is_detected_from_few_symbols(write_file, encoding):
    assert read_pairs(write_file("user,item,text\nu,i,a ™® b\n".encode(encoding)))["text"][0] == "a ™® b"


@pytest.mark.parametrize(("text", "encoding"), [("最高", "cp932"), ("音が静か", "cp932"), ("Świetny dźwięk", "cp1250")])
def test_encoding_is_detected_after_many_ascii_rows(write_file, text, encoding):
    content = "user,item,text\n" + "u,i,fine thanks very much\n" * 3000 + f"u,i,{text}\n"
    assert read_pairs(write_file(content.encode(encoding))).text.iloc[-1] == text


@pytest.mark.parametrize(("name", "message"), [("absent.csv", "no such file"), ("", "is a folder")])
def test_path_is_rejected_when_it_is_not_a_file(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        read_reviews(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("MAX_FILE_BYTES", CSV * 20, "over the limit"),
        ("MAX_LINE_LENGTH", CSV + "x" * 2000, "Line 6 is over the limit"),
        ("MAX_DOCUMENT_BYTES", json.dumps(RECORDS * 20), "Save it as CSV or JSON lines"),
        ("MIN_UNPACKED_LIMIT_BYTES", gzip.compress(b"\n" * 10**6), "unpacks to over"),
        ("MIN_UNPACKED_LIMIT_BYTES", build_zip({"a.csv": "\n" * 10**6}), "unpacks to over"),
    ],
    ids=["file", "line", "document", "gzip", "zip"],
)
def test_file_is_rejected_when_over_size_limit(write_file, monkeypatch, limit, content, message):
    monkeypatch.setattr(streams, limit, 1000)
    with pytest.raises(UserError, match=message):
        read_reviews(write_file(content))

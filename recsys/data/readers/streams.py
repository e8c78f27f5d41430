"""A file's bytes and lines, decompressed from gzip or zip and within the size limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import chardet

from recsys.core.errors import UserError

MB = 2**20
MAX_FILE_BYTES = 32_768 * MB  # on disk and unpacked
MAX_COMPRESSION_RATIO = 200  # real reviews compress 3 to 25 times
MIN_UNPACKED_LIMIT_BYTES = 32 * MB  # a file may unpack to this size at any ratio
MAX_DOCUMENT_BYTES = 1024 * MB  # for formats that are parsed in one piece
MAX_LINE_LENGTH = 16 * MB
ENCODING_SAMPLE_BYTES = 32 * MB
ZIP_MAGIC = b"PK\x03\x04"
GZIP_MAGIC = b"\x1f\x8b"
ENCODINGS = "ascii utf-8 utf-8-sig utf-16 cp1250 cp1251 cp1252 cp1253 cp1254 cp932 cp949 gb18030 big5"


@dataclass(frozen=True)
class InputFile:
    """A decompressed stream. Each `read_` method starts from its beginning."""

    stream: IO[bytes]
    max_bytes: int  # the limit of the unpacked size
    get_fraction_read: Callable[[], float] = lambda: 1.0

    def read_head(self, size: int) -> bytes:
        self.stream.seek(0)
        return self.stream.read(size)

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise UserError(
                f"It unpacks to over {self.max_bytes // MB:,} MB. The limit is {MAX_COMPRESSION_RATIO} times the "
                f"packed size, and {MAX_FILE_BYTES // MB:,} MB. Unpack it yourself, or use a part of it."
            )

    def read_all(self) -> bytes:
        content = self.read_head(min(self.max_bytes, MAX_DOCUMENT_BYTES) + 1)
        self.check_size(len(content))
        if len(content) > MAX_DOCUMENT_BYTES:
            raise UserError(f"This format is read up to {MAX_DOCUMENT_BYTES // MB:,} MB. Save it as CSV or JSON lines.")
        return content

    def decode_head(self) -> tuple[str, str]:
        """Return the file's encoding, and its first MAX_LINE_LENGTH bytes as text."""
        head = self.read_head(ENCODING_SAMPLE_BYTES + 1)
        # Only lines with a byte above 127 tell encodings apart, and many ASCII lines would dilute them.
        lines = io.BytesIO(head)
        sample = b"".join([lines.readline(), *(line for line in lines if not line.isascii())])
        detected = chardet.detect(
            sample,
            max_bytes=ENCODING_SAMPLE_BYTES,
            include_encodings=ENCODINGS.split(),
            no_match_encoding=None,
            compat_names=False,
        )["encoding"]
        if detected is None:
            raise UserError(
                "It is not a table in a format or an encoding that ReviewLens reads. Save it as CSV in UTF-8."
            )
        if not detected.startswith(("ascii", "utf")) and _is_mostly_utf8(sample):
            raise UserError("It mixes UTF-8 with another encoding. Save it as CSV in UTF-8.")
        encoding = "utf-8" if detected == "ascii" else detected  # accents may come later
        return encoding, head[:MAX_LINE_LENGTH].decode(encoding, errors="ignore")

    def read_lines(self, encoding: str) -> Iterator[str]:
        self.stream.seek(0)
        text = io.TextIOWrapper(self.stream, encoding)
        size = 0
        try:
            for line_number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    raise UserError(
                        f"Line {line_number:,} is over the limit of {MAX_LINE_LENGTH // MB} MB. "
                        "Put one row on each line."
                    )
                size += len(line)
                self.check_size(size)
                yield line
        finally:
            if not self.stream.closed:
                text.detach()  # or it would close the stream, which may be read again


@contextmanager
def open_file(path: Path, *, check_unpacked_size: bool) -> Iterator[InputFile]:
    """Open a plain, gzip or zip file. An I/O or decoding error inside the block becomes a UserError.

    Args:
        path: The file. Its content decides the compression.
        check_unpacked_size: If True, decompress a gzip file once beforehand, which checks its size and its checksum.
    """
    try:
        with ExitStack() as stack:
            if path.is_dir():
                raise UserError("It is a folder. Name the file inside it.")
            raw_stream = stack.enter_context(path.open("rb"))
            stream: IO[bytes] = raw_stream
            size = path.stat().st_size
            if size > MAX_FILE_BYTES:
                raise UserError(f"It is over the limit of {MAX_FILE_BYTES // MB:,} MB. Use a part of it.")
            max_bytes = min(MAX_FILE_BYTES, max(MIN_UNPACKED_LIMIT_BYTES, size * MAX_COMPRESSION_RATIO))
            if InputFile(stream, max_bytes).read_head(4) == ZIP_MAGIC:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                if "[Content_Types].xml" not in archive.namelist():  # a workbook is a zip file too
                    member = _get_single_member(archive)
                    InputFile(stream, max_bytes).check_size(member.file_size)
                    stream = stack.enter_context(archive.open(member))
            if InputFile(stream, max_bytes).read_head(2) == GZIP_MAGIC:
                stream.seek(0)
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
                if check_unpacked_size:  # gzip declares no reliable size, and unpacking is far quicker than parsing
                    InputFile(stream, max_bytes).check_size(stream.seek(max_bytes + 1))
            yield InputFile(stream, max_bytes, lambda: raw_stream.tell() / size)
    except FileNotFoundError as error:
        raise UserError("There is no such file. Check the path.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(f"It is cut off or damaged ({error}). Download or copy it again.") from error
    except UnicodeError as error:
        raise UserError("A part of it does not fit the encoding of its start. Save it as UTF-8.") from error
    except OSError as error:
        raise UserError(f"{error.strerror or error}. Check the file and its permissions.") from error


def _is_mostly_utf8(sample: bytes) -> bool:
    """A code page fits nearly any bytes, so one stray byte would otherwise garble every accent."""
    multibyte_length = len(sample.decode(errors="ignore").encode()) - len(sample.decode("ascii", errors="ignore"))
    return multibyte_length > 3 * sample.decode(errors="replace").count("\ufffd")


def _get_single_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")  # macOS adds "._" metadata files
    ]
    if len(members) != 1:
        names = ", ".join(member.filename for member in members[:10])
        raise UserError(f"The zip holds {len(members)} files ({names}). Unpack it and name the one to read.")
    if members[0].flag_bits & 1:
        raise UserError("The zip has a password. Unpack it first.")
    return members[0]

"""Cached downloads of the Amazon categories that the HNNER and DLUR papers use."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pooch
from filelock import FileLock, Timeout
from requests import RequestException

from recsys.core.errors import UserError
from recsys.core.io import hash_file
from recsys.core.paths import get_data_directory, parse_path
from recsys.core.progress import create_progress_bar
from recsys.data.readers.reviews import read_preview
from recsys.data.readers.streams import open_file

BASE_URL_VARIABLE = "REVIEWLENS_DOWNLOAD_BASE"
DEFAULT_BASE_URL = "https://mcauleylab.ucsd.edu/public_datasets/data/"
_RETRY_ADVICE = f"Try again, or set {BASE_URL_VARIABLE} to the address that now holds the files."
CHUNK_BYTES = 2**16


@dataclass(frozen=True, kw_only=True)
class RemoteDataset:
    description: str
    reviews_path: str  # a path relative to the base URL, as is `items_path`
    items_path: str
    reviews_sha256: str | None = None


def _define_amazon_2014(category: str, remark: str, reviews_sha256: str | None = None) -> RemoteDataset:
    return RemoteDataset(
        description=f"Amazon {category.replace('_', ' ')}, 2014, users and items with five reviews or more; {remark}",
        reviews_path=f"amazon/categoryFiles/reviews_{category}_5.json.gz",
        items_path=f"amazon/categoryFiles/meta_{category}.json.gz",
        reviews_sha256=reviews_sha256,
    )


def _define_amazon_2018(category: str, remark: str) -> RemoteDataset:
    return RemoteDataset(
        description=f"Amazon {category.replace('_', ' ')}, 2018, all reviews; {remark}",
        reviews_path=f"amazon_v2/categoryFiles/{category}.json.gz",
        items_path=f"amazon_v2/metaFiles2/meta_{category}.json.gz",
    )


DATASETS = {
    "instruments-small": _define_amazon_2014(
        "Musical_Instruments",
        "10,261 reviews, a good start",
        "03f9cc27ae13a454cb4ea6cb620fb10546cc1194ef921441d1c5f34addff2748",
    ),
    "musical-instruments": _define_amazon_2018("Musical_Instruments", "used for HNNER"),
    "digital-music": _define_amazon_2018("Digital_Music", "used for HNNER"),
    "video-games": _define_amazon_2018("Video_Games", "used for HNNER"),
    "cell-phones": _define_amazon_2014("Cell_Phones_and_Accessories", "used for DLUR"),
    "clothing": _define_amazon_2014("Clothing_Shoes_and_Jewelry", "used for DLUR"),
    "electronics": _define_amazon_2014("Electronics", "used for DLUR"),
    "toys": _define_amazon_2014("Toys_and_Games", "used for DLUR"),
}


def download_dataset(name: str, directory: str | Path | None = None) -> tuple[Path, Path]:
    """Download the files of a data set that `directory` does not hold yet.

    Args:
        name: A key of DATASETS.
        directory: The default is the application's data directory.

    Returns:
        The paths of the reviews and of the item metadata.
    """
    if name not in DATASETS:
        raise UserError(f"There is no data set {name!r}. Choose from {', '.join(DATASETS)}.")
    dataset = DATASETS[name]
    directory = get_data_directory() if directory is None else parse_path(directory)
    reviews_path, items_path = directory / f"{name}.json.gz", directory / f"{name}-items.json.gz"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / ".download.lock", timeout=0):
            _download_file(dataset.reviews_path, reviews_path, dataset.reviews_sha256)
            _download_file(dataset.items_path, items_path, None)
    except Timeout as error:
        raise UserError(f"Another download is writing to {directory}. Wait for it.") from error
    except OSError as error:
        raise UserError(f"Cannot write to {directory}: {error.strerror or error}.") from error
    return reviews_path, items_path


def _download_file(remote_path: str, path: Path, sha256: str | None) -> None:
    if path.exists():
        if sha256 and hash_file(path) != sha256:
            raise UserError(f"{path} exists, and its checksum is not the data set's. Move it away, or delete it.")
        return
    url = f"{(os.environ.get(BASE_URL_VARIABLE) or DEFAULT_BASE_URL).rstrip('/')}/{remote_path}"
    temporary_directory = path.parent / ".partial-download"  # a fixed name, so that an interrupted download is removed
    shutil.rmtree(temporary_directory, ignore_errors=True)
    pooch.get_logger().setLevel("WARNING")  # its INFO messages are for programmers
    try:
        with create_progress_bar(path.name, 1, "B") as progress_bar:  # pooch sets the total
            progress_bar.unit_scale = True
            downloader = pooch.HTTPDownloader(progressbar=progress_bar, chunk_size=CHUNK_BYTES)
            temporary_path = Path(pooch.retrieve(url, sha256, path.name, temporary_directory, downloader=downloader))
        _validate_download(temporary_path)
        temporary_path.replace(path)
    except RequestException as error:
        response = error.response
        if response is None:
            cause = "the connection failed or broke off"
        else:
            cause = f"the server answered {response.status_code}"
        raise UserError(f"Cannot download {url}: {cause}. {_RETRY_ADVICE}") from error
    except ValueError as error:  # from pooch's checksum, or from `_validate_download`
        raise UserError(f"What {url} sent is damaged, or is not the expected file. {_RETRY_ADVICE}") from error
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _validate_download(path: Path) -> None:
    """Detect a truncated file or a host's error page by gzip's checksum and the first rows, without a SHA-256."""
    with open_file(path, check_unpacked_size=True):
        if "item_id" not in read_preview(path).columns:
            raise UserError("The file has no item column.")

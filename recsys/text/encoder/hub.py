"""Encoders named on the Hugging Face hub. Once a snapshot is complete in the hub's cache, no request is sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recsys.core.errors import Remedy, UserError
from recsys.core.io import read_json
from recsys.core.progress import create_progress_bar, log_message

TIMEOUT_SECONDS = 30
CONFIG_FILE = "config.json"
VOCABULARY_FILES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spiece.model",
    "spm.model",
    "tokenizer.model",
)
TOKENIZER_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    *VOCABULARY_FILES,
)
# In the order in which transformers prefers them. An index file lists the shards of a large model.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


@contextmanager
def translate_load_errors(name: str) -> Iterator[None]:
    """Turn any exception into a UserError: the hub client and transformers also raise those of their dependencies."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UserError(
            f"The encoder {name!r} could not be loaded or downloaded ({reason}). Check the name and the "
            "connection to Hugging Face and try again.",
            remedy=Remedy("set_option", "encoder", purpose="To use a local model directory"),
        ) from error


def _list_weight_shards(weights_path: Path) -> list[str]:
    """Return the file names that an index file lists, or none for a single weights file."""
    if weights_path.suffix != ".json":
        return []
    return sorted(set(read_json(weights_path)["weight_map"].values()))


def _is_snapshot_complete(snapshot: Path) -> bool:
    """The weights are downloaded last, so an interrupted download is never complete."""
    weight_paths = [snapshot / filename for filename in WEIGHT_FILES if (snapshot / filename).is_file()]
    return (
        bool(weight_paths)
        and all((snapshot / filename).is_file() for filename in (CONFIG_FILE, *_list_weight_shards(weight_paths[0])))
        and any((snapshot / filename).is_file() for filename in VOCABULARY_FILES)
    )


def _get_snapshots_directory(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE) / "--".join(["models", *name.split("/")]) / "snapshots"


def find_snapshot(name: str, commit: str) -> Path | None:
    """Return the directory of `commit` in the hub's cache, or None if it is incomplete."""
    snapshot = _get_snapshots_directory(name) / commit
    return snapshot if _is_snapshot_complete(snapshot) else None


def _download_file(name: str, filename: str, commit: str | None) -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    def create_download_bar(desc: str, total: int | None, **_: object) -> object:
        is_small = filename in (CONFIG_FILE, *TOKENIZER_FILES)
        verb = "writing" if "reconstruct" in desc.lower() else "downloading"  # a Xet download has both bars
        return create_progress_bar(f"{verb} {filename}", total or 0, "B", delay=2 if is_small else 0)

    # This request has a timeout and no retries. Those of hf_hub_download take minutes when there is no network.
    # A caching mirror may need longer for a large file, so HF_HUB_DOWNLOAD_TIMEOUT can raise that timeout.
    timeout = TIMEOUT_SECONDS if filename == CONFIG_FILE else max(TIMEOUT_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)
    get_hf_file_metadata(hf_hub_url(name, filename, revision=commit), timeout=timeout)
    tqdm_class: Any = create_download_bar
    return Path(hf_hub_download(name, filename, revision=commit, tqdm_class=tqdm_class))


def _download_optional_file(name: str, filename: str, commit: str) -> Path | None:
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return _download_file(name, filename, commit)
    except HfHubHTTPError as error:
        if error.response.status_code in (403, 404):  # mirrors use either for a missing file
            return None
        raise


def find_commit(name: str) -> str:
    """Return the model's commit. A cached one is preferred, so resuming needs no network and keeps the encoder."""
    from huggingface_hub import try_to_load_from_cache

    with translate_load_errors(name):
        config_path = try_to_load_from_cache(name, CONFIG_FILE)
        main_snapshot = Path(config_path).parent if isinstance(config_path, str) else None
        if main_snapshot and _is_snapshot_complete(main_snapshot):
            return main_snapshot.name
        # A download by commit records no branch, so search every snapshot, the newest first.
        for snapshot in sorted(_get_snapshots_directory(name).glob("*"), key=lambda path: -path.stat().st_mtime):
            if _is_snapshot_complete(snapshot):
                return snapshot.name
        return (main_snapshot or _download_file(name, CONFIG_FILE, None).parent).name


def download_snapshot(name: str, commit: str) -> Path:
    """Return the directory of `commit`, after downloading the files that it lacks."""
    with translate_load_errors(name):
        if snapshot := find_snapshot(name, commit):
            return snapshot
        snapshot = _download_file(name, CONFIG_FILE, commit).parent
        log_message(f"Downloading the encoder {name} from Hugging Face.")
        for filename in TOKENIZER_FILES:
            _download_optional_file(name, filename, commit)
        for filename in WEIGHT_FILES:
            if weights_path := _download_optional_file(name, filename, commit):
                for shard in _list_weight_shards(weights_path):
                    _download_file(name, shard, commit)
                return snapshot
        raise FileNotFoundError(f"it has neither {WEIGHT_FILES[0]} nor {WEIGHT_FILES[2]}")

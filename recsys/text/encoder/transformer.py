"""A frozen, pretrained transformer: a vector for each word of a sentence, or one [CLS] vector for a text."""

import hashlib
import math
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from recsys.core import ragged
from recsys.core.device import AdaptiveBatchSize, to_device
from recsys.core.errors import Remedy, UserError
from recsys.core.io import compute_fingerprint
from recsys.text.encoder.alignment import TokenizedTexts
from recsys.text.encoder.files import fetch_directory, is_encoder_available
from recsys.text.encoder.hub import translate_load_errors
from recsys.text.encoder.onednn import convert_to_onednn

EncodingUnit = Literal["word", "review"]

WORD_VECTOR_SIZE = 256  # token states are projected down to this width
MAX_BATCH_TOKENS = 2048
MAX_GPU_BATCH_TOKENS = 32768
MAX_CACHED_CUSTOM_TEXTS = 2048

# transformers replaces its own module during import, so a second thread can be left with an empty one.
_TRANSFORMERS_LOCK = threading.Lock()


def _validate_pretrained(name: str, tokenizer: Any, missing_weight_names: Iterable[str]) -> None:
    """transformers fills missing weights with random values, and a missing vocabulary with the special tokens."""
    remedy = Remedy("set_option", "encoder", purpose="To choose another encoder")
    missing_names = sorted(key for key in missing_weight_names if "pooler" not in key)  # the pooler's output is unused
    if missing_names:
        raise UserError(
            f"The weights of the encoder {name!r} do not match its config.json: {len(missing_names)} tensors are "
            f"missing, such as {missing_names[0]}. Save the model again with save_pretrained.",
            remedy=remedy,
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(
            f"The encoder {name!r} has no vocabulary. Save its tokenizer in the same directory with save_pretrained.",
            remedy=remedy,
        )


def _get_max_tokens(model: Any) -> float:
    """Return the length limit of the model's position embeddings, or infinity if it has none."""
    position_count = getattr(model.config, "max_position_embeddings", None) or 0
    if position_count <= 0:
        return math.inf
    position_embeddings = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding_index = getattr(position_embeddings, "padding_idx", None)
    if padding_index is None:
        return position_count
    return position_count - padding_index - 1  # RoBERTa-style models start their positions after the padding index


@lru_cache
def build_projection_matrix(hidden_size: int) -> torch.Tensor:
    """Return a random sign projection, shape (hidden_size, WORD_VECTOR_SIZE).

    The signs come from a hash, so they never depend on the data or on a library's generator, and cached vectors
    stay valid.
    """
    random_bytes = hashlib.shake_256(b"reviewlens").digest(hidden_size * WORD_VECTOR_SIZE // 8)
    signs = 2.0 * np.unpackbits(np.frombuffer(random_bytes, np.uint8)) - 1
    return torch.from_numpy(signs.reshape(hidden_size, WORD_VECTOR_SIZE) / np.sqrt(hidden_size)).float()


class Encoder:
    """A pretrained text encoder that loads on first use. It is safe to share between threads.

    Args:
        name: A model name on the Hugging Face hub, or a local directory.
        revision: The result of `find_revision` when the run was trained.
        unit: "word" for a projected vector for each word, "review" for one [CLS] vector for each text.
        device: Where the model runs.
    """

    def __init__(self, name: str, revision: str, unit: EncodingUnit, device: torch.device) -> None:
        self.name = name
        self.unit = unit
        self.revision = revision
        self.device = device
        self._lock = threading.Lock()
        self._custom_text_cache: dict[str, np.ndarray] = {}
        self._directory: Path | None = None
        self._tokenizer_and_model: tuple[Any, Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy on another machine loads the model again, but in this one's dtype, which is part of `cache_key`."""
        state = {name: value for name, value in vars(self).items() if name not in ("_lock", "_batch_tokens")}
        return state | {"dtype": self.dtype, "_custom_text_cache": {}, "_directory": None, "_tokenizer_and_model": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @cached_property
    def dtype(self) -> torch.dtype:
        """bfloat16 with hardware support, where it is about four times faster. Emulated, it is slower than float32."""
        if self.device.type == "cuda":
            has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            has_bfloat16 = self.device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return torch.bfloat16 if has_bfloat16 else torch.float32

    @property
    def cache_key(self) -> str | None:
        """The name of this encoder's directory in the vector cache, or None if its vectors are not cached."""
        return compute_fingerprint(self.revision, self.unit, str(self.dtype), WORD_VECTOR_SIZE)

    @property
    def is_available(self) -> bool:
        """Whether the files are probably on this machine, so that loading downloads nothing."""
        return is_encoder_available(self.name, self.revision)

    @property
    def _weight_overrides(self) -> dict[str, np.ndarray]:
        """Arrays that replace the pretrained parameters of the same names. A fine-tuned subclass overrides it."""
        return {}

    @cached_property
    def _batch_tokens(self) -> AdaptiveBatchSize:
        return AdaptiveBatchSize(MAX_GPU_BATCH_TOKENS if self.device.type == "cuda" else MAX_BATCH_TOKENS)

    def load_shared_model(self) -> tuple[Any, Any]:
        """Return the tokenizer and the frozen model, loading them once. No lock is held during a download."""
        if self._tokenizer_and_model is None:
            self._directory = fetch_directory(self.name, self.revision)
        with self._lock:
            if self._tokenizer_and_model is None:
                tokenizer, model = self._build_model(self.dtype)
                convert_to_onednn(model)
                self._tokenizer_and_model = tokenizer, model
            return self._tokenizer_and_model

    def load_model_copy(self, dtype: torch.dtype) -> tuple[Any, Any]:
        """Return a new tokenizer and a new, differentiable model in `dtype`, which the caller may modify."""
        self._directory = fetch_directory(self.name, self.revision)
        return self._build_model(dtype)

    def _build_model(self, dtype: torch.dtype) -> tuple[Any, Any]:
        with _TRANSFORMERS_LOCK:
            tokenizer, model = self._read_pretrained()
        # Cast here: given another dtype, transformers makes it torch's default during the load, in every thread.
        for parameter in model.parameters():
            parameter.data = parameter.data.to(dtype)
        model.load_state_dict(
            {name: torch.from_numpy(array) for name, array in self._weight_overrides.items()}, strict=False
        )
        return tokenizer, model.to(self.device).eval()

    def _read_pretrained(self) -> tuple[Any, Any]:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        directory = str(self._directory)
        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        with translate_load_errors(self.name):
            tokenizer = transformers.AutoTokenizer.from_pretrained(directory, **options)
            config = transformers.AutoConfig.from_pretrained(directory, **options)
            if self.unit == "word":
                # The last layer is specific to the pretraining task. The one before predicts ratings as well.
                config.num_hidden_layers = max(1, config.num_hidden_layers - 1)
            model, loading_info = transformers.AutoModel.from_pretrained(
                directory, config=config, dtype=torch.float32, output_loading_info=True, **options
            )
            _validate_pretrained(self.name, tokenizer, loading_info["missing_keys"])
            tokenizer.model_max_length = min(tokenizer.model_max_length, _get_max_tokens(model))
            # Fail here, with a message, for a model that is no text encoder or a tokenizer with no offsets.
            test_batch = tokenizer(["Trial."], return_offsets_mapping=True, return_tensors="pt")
            last_token_index = len(test_batch["offset_mapping"][0]) - 1
            model(input_ids=test_batch["input_ids"]).last_hidden_state[:, last_token_index]
        return tokenizer, model

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Encode each text independently of the others.

        Args:
            texts: Sentences if `unit` is "word", and whole reviews otherwise.

        Returns:
            A float16 array for each text, of shape (word_count, WORD_VECTOR_SIZE) if `unit` is "word" and (1,
            hidden_size) otherwise.
        """
        tokenizer, model = self.load_shared_model()
        with self._lock:  # a tokenizer is not thread-safe
            return self._batch_tokens.run_with_oom_retry(partial(self._encode_batches, tokenizer, model, texts))

    def _encode_batches(self, tokenizer: Any, model: Any, texts: Sequence[str], max_tokens: int) -> list[np.ndarray]:
        tokens = TokenizedTexts(tokenizer, texts)
        hidden_size = model.config.hidden_size
        projection = to_device(build_projection_matrix(hidden_size), self.device)
        shape = (len(tokens.token_ids), WORD_VECTOR_SIZE) if self.unit == "word" else (len(texts), hidden_size)
        states = projection.new_empty(shape)
        # Each batch has one length. With no padding, no work is wasted and no text affects another.
        for length in np.unique(tokens.token_counts):
            batch_size = max(1, max_tokens // length)
            for text_indices in ragged.iterate_chunks(np.flatnonzero(tokens.token_counts == length), batch_size):
                token_indices = tokens.token_offsets[text_indices, None] + np.arange(length)
                input_ids = to_device(tokens.token_ids[token_indices], self.device)
                hidden_states = model(input_ids=input_ids).last_hidden_state.float()
                if self.unit == "word":
                    states[to_device(token_indices, self.device)] = hidden_states @ projection
                else:
                    states[to_device(text_indices, self.device)] = hidden_states[:, 0]
        vectors, offsets = tokens.pool_words(states) if self.unit == "word" else (states, np.arange(len(texts)))
        return np.split(vectors.half().cpu().numpy(), offsets[1:])

    def encode_custom_text(self, texts: Sequence[str]) -> list[np.ndarray]:
        """`encode` with an in-memory cache of the latest texts, so that an edit encodes only the changed sentence."""
        vectors_by_text = self._custom_text_cache  # replaced and never mutated, so that threads need no lock
        missing_texts = [text for text in dict.fromkeys(texts) if text not in vectors_by_text]
        if missing_texts:
            vectors_by_text = vectors_by_text | dict(zip(missing_texts, self.encode(missing_texts), strict=True))
            self._custom_text_cache = dict(list(vectors_by_text.items())[-MAX_CACHED_CUSTOM_TEXTS:])
        return [vectors_by_text[text] for text in texts]


get_shared_encoder = lru_cache(maxsize=4)(Encoder)

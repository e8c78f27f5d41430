import pickle

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from recsys import UserError
from recsys.core.io import read_json
from recsys.text.encoder.transformer import WORD_VECTOR_SIZE
from recsys.text.segmentation import split_words


def test_encode_returns_one_vector_per_word(word_encoder, sentences):
    expected = [(len(split_words(text)), WORD_VECTOR_SIZE) for text in sentences]
    assert [vectors.shape for vectors in word_encoder.encode(sentences)] == expected


def test_encode_is_independent_of_batch(word_encoder, sentences):
    for text, batched_vectors in zip(sentences, word_encoder.encode(sentences), strict=True):
        np.testing.assert_allclose(batched_vectors, word_encoder.encode([text])[0], atol=5e-3)


def test_onednn_layers_match_plain_layers(build_encoder, encoder, sentences, monkeypatch):
    def encode_in_float32():
        float32_encoder = build_encoder(encoder)
        float32_encoder.dtype = torch.float32
        return np.concatenate(float32_encoder.encode(sentences))

    onednn_vectors = encode_in_float32()
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    np.testing.assert_allclose(onednn_vectors, encode_in_float32(), atol=2e-3)


def test_encode_custom_text_encodes_only_edited_sentence(word_encoder, encoded_texts, sentences):
    word_encoder.encode_custom_text(sentences[:2])
    word_encoder.encode_custom_text([sentences[0], "Something else."])
    assert encoded_texts == [*sentences[:2], "Something else."]


def test_encoder_is_pickled_without_model_when_loaded(word_encoder, sentences):
    expected = word_encoder.encode_custom_text(sentences)
    pickled = pickle.dumps(word_encoder)
    assert len(pickled) < 1000
    assert np.array_equal(np.concatenate(pickle.loads(pickled).encode(sentences)), np.concatenate(expected))


@pytest.mark.parametrize(
    ("old_prefix", "new_prefix", "missing_count"), [("", "module.", 21), ("layer.0.output.dense.w", "other", 1)]
)
def test_encoder_is_rejected_when_weight_names_do_not_match(
    encode_text, encoder_copy, old_prefix, new_prefix, missing_count
):
    path = encoder_copy / "model.safetensors"
    save_file({name.replace(old_prefix, new_prefix, 1): array for name, array in load_file(path).items()}, path)
    with pytest.raises(UserError, match=f"do not match its config.json: {missing_count} tensors are missing") as error:
        encode_text(encoder_copy)
    assert error.value.remedy.option == "encoder"


def test_encoder_loads_when_only_pooler_is_missing(encode_text, encoder_copy, encoder):
    path = encoder_copy / "model.safetensors"
    save_file({name: array for name, array in load_file(path).items() if "pool" not in name}, path)
    assert np.array_equal(encode_text(encoder_copy), encode_text(encoder))


def test_encoder_is_rejected_when_vocabulary_is_missing(encode_text, encoder_copy):
    for filename in ("tokenizer.json", "vocab.txt"):
        (encoder_copy / filename).unlink(missing_ok=True)
    with pytest.raises(UserError, match="has no vocabulary") as error:
        encode_text(encoder_copy)
    assert error.value.remedy.option == "encoder"


@pytest.mark.parametrize(("model_type", "word_count"), [("bert", 14), ("roberta", 13)])
def test_encoder_truncates_at_max_position_embeddings(encode_text, encoder_copy, model_type, word_count):
    from transformers import AutoConfig, AutoModel

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    sizes |= {"vocab_size": read_json(encoder_copy / "config.json")["vocab_size"], "pad_token_id": 0}
    config = AutoConfig.for_model(model_type, max_position_embeddings=16, **sizes)
    AutoModel.from_config(config).save_pretrained(encoder_copy)
    vectors = encode_text(encoder_copy, text="lid " * 40)
    assert vectors.shape == (40, WORD_VECTOR_SIZE)
    assert vectors.any(1).tolist() == [True] * word_count + [False] * (40 - word_count)

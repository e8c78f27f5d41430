import pytest

from recsys.text.encoder.transformer import Encoder


@pytest.fixture
def forbidden_encoder(monkeypatch):
    monkeypatch.setattr(Encoder, "encode", lambda *_: pytest.fail("Encoder.encode was called for stored text"))

"""The models of a loaded run. Each is constructed once, and its weights are restored on first use."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from recsys.models.base import Capabilities, Recommender
from recsys.models.inputs import RunContext
from recsys.models.registry import get_model_class
from recsys.runs.config_resolution import build_model_config

ModelKey = tuple[str, int]  # the name and the seed


class _SkipNormalInit(torch.overrides.TorchFunctionMode):
    """Skips the random initialization of embeddings, which takes half a second for a large catalogue."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.init.normal_:
            return kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def _construct_model(name: str, config_values: Mapping[str, Any], context: RunContext) -> Recommender:
    with _SkipNormalInit():
        return get_model_class(name)(build_model_config(name, config_values), context)


class ModelCache:
    """Safe to use from several threads."""

    def __init__(self) -> None:
        self._restored_models: dict[ModelKey, Recommender] = {}
        self._unrestored_models: dict[ModelKey, Recommender] = {}
        self._capabilities: dict[ModelKey, Capabilities] = {}
        self._lock = threading.Lock()

    def get_restored_model(self, name: str, seed: int) -> Recommender | None:
        return self._restored_models.get((name, seed))

    def get_capabilities(self, name: str, config_values: Mapping[str, Any], context: RunContext) -> Capabilities:
        """Return the model's capabilities, without reading its weights."""
        key = name, context.seed
        if key not in self._capabilities:  # checked before the lock, which a slow restore may hold
            with self._lock:
                if key not in self._capabilities:
                    self._unrestored_models[key] = _construct_model(name, config_values, context)
                    self._capabilities[key] = self._unrestored_models[key].capabilities
        return self._capabilities[key]

    def restore_model(
        self, name: str, config_values: Mapping[str, Any], context: RunContext, directory: Path
    ) -> Recommender:
        """Return the model with the weights in `directory`, which are read only on the first call."""
        key = name, context.seed
        with self._lock:
            if key not in self._restored_models:
                model = self._unrestored_models.pop(key, None) or _construct_model(name, config_values, context)
                model.load_checkpoint(directory)
                self._restored_models[key] = model
                self._capabilities[key] = model.capabilities
        return self._restored_models[key]

"""Fit one registered model, and record its training."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from recsys.core.config import Config
from recsys.core.io import write_json
from recsys.core.modes import SIDES_BY_MODE, Mode
from recsys.inference.held_out import predict_held_out
from recsys.models.base import Recommender
from recsys.models.inputs import RunContext
from recsys.models.registry import get_model_class
from recsys.training.trainer import train_model


def fit_recommender(
    model_name: str, config: Config, context: RunContext, modes: Collection[Mode] = SIDES_BY_MODE
) -> tuple[Recommender, dict[str, Any]]:
    """Return the fitted model and its training record. Weights that none of `modes` uses stay untrained."""
    start_time = time.perf_counter()
    torch.manual_seed(context.seed)
    model = get_model_class(model_name)(config, context)
    curves = train_model(model, model_name, skipped_tasks=set(SIDES_BY_MODE) - set(modes))
    record = {
        "curves": curves,
        "seconds": round(time.perf_counter() - start_time, 1),
        "parameters": model.parameter_count,
        "device": context.device.type,
    }
    return model, record


def write_model_stage(model_name: str, config: Config, context: RunContext, directory: Path) -> None:
    """Fit a model, and write its checkpoint, its held-out predictions and its training record to `directory`."""
    model, record = fit_recommender(model_name, config, context)
    model.save_checkpoint(directory)
    predictions, diagnostics = predict_held_out(model)
    model.feature_cache.save(directory)
    predictions.to_parquet(directory / "held_out.parquet")
    write_json(directory / "training.json", record | {"diagnostics": diagnostics})

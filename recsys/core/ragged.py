"""Sequences of unequal length, stored as flat or padded index arrays. N is the number of sequences."""

from collections.abc import Iterator, Sequence

import numpy as np

PADDING_INDEX = -1  # NumPy reads it as the last element, so mask the result of any lookup that may hold it


def ceil_div(dividend: int, divisor: int) -> int:
    """Return `dividend / divisor`, rounded up."""
    return (dividend + divisor - 1) // divisor


def compute_offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Locate each sequence in the flat array.

    Args:
        lengths: Shape (N,).

    Returns:
        Each sequence's start, followed by the last one's end, shape (N + 1,).
    """
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `range(start, start + length)` for each sequence.

    Args:
        starts: Shape (N,).
        lengths: Shape (N,).

    Returns:
        Indices, shape (lengths.sum(),).
    """
    return np.repeat(starts - compute_offsets(lengths)[:-1], lengths) + np.arange(lengths.sum())


def build_length_mask(lengths: np.ndarray) -> np.ndarray:
    """Build the mask of a padded array.

    Args:
        lengths: Shape (N,).

    Returns:
        True for a value and False for padding, shape (N, max(1, lengths.max())).
    """
    return np.arange(lengths.max(initial=1)) < lengths[:, None]


def pad_sequences(values: np.ndarray, lengths: np.ndarray, padding: int = PADDING_INDEX) -> np.ndarray:
    """Convert a flat array to a padded one.

    Args:
        values: The concatenated sequences, shape (lengths.sum(),).
        lengths: Shape (N,).
        padding: The value after the end of each sequence.

    Returns:
        Shape (N, max(1, lengths.max())).
    """
    mask = build_length_mask(lengths)
    padded = np.full(mask.shape, padding)
    padded[mask] = values
    return padded


def take_padded(values: np.ndarray, indices: np.ndarray, padding: int) -> np.ndarray:
    """Look up `values[indices]`.

    Args:
        values: Shape (V,); may be empty.
        indices: Any shape.
        padding: The result for PADDING_INDEX.

    Returns:
        An array with the shape of `indices`.
    """
    if not len(values):
        return np.full(indices.shape, padding, values.dtype)
    return np.where(indices >= 0, values[indices], padding)


def pad_to_width(padded: np.ndarray, width: int) -> np.ndarray:
    """Extend `padded` from shape (..., W) to (..., width) with PADDING_INDEX."""
    pad_widths = [(0, 0)] * (padded.ndim - 1) + [(0, width - padded.shape[-1])]
    return np.pad(padded, pad_widths, constant_values=PADDING_INDEX)


def stack_sides(user_side: np.ndarray, item_side: np.ndarray) -> np.ndarray:
    """Stack the padded indices of the two sides of a batch of pairs.

    Args:
        user_side: Shape (B, U).
        item_side: Shape (B, I).

    Returns:
        Shape (B, 2, max(U, I)), with the user's side first.
    """
    width = max(user_side.shape[1], item_side.shape[1])
    return np.stack([pad_to_width(user_side, width), pad_to_width(item_side, width)], axis=1)


def iterate_chunks(values: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield consecutive slices of `values` along its first axis, each of up to `size` rows."""
    return (values[start : start + size] for start in range(0, len(values), size))

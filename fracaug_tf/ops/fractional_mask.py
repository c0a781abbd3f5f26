"""The 5x5 fractional-order mask (Yazgaç and Kırıcı, 2022, equation 7)."""

from typing import Any

import tensorflow as tf

from fracaug_tf.ops.tensors import as_float, dim, dims, pad_last, per_example, valid_steps

_DIRECTIONS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]


def _replicate_edges(image: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    batch, channels, frames, bins = dims(image)
    rows = tf.maximum(tf.minimum(tf.range(-2, frames + 2), lengths[:, None, None] - 1), 0)
    rows += tf.reshape(tf.range(batch * channels) * frames, [batch, channels, 1])
    # Whole rows and a select vectorise; concatenating narrow columns does not.
    lines = tf.gather(tf.reshape(image, [-1, bins]), tf.reshape(rows, [-1]))
    column = tf.range(-2, bins + 2)
    wide = tf.where(column >= bins, lines[:, -1:], pad_last(lines, 2, 2))
    wide = tf.where(column < 0, lines[:, :1], wide)
    return tf.reshape(wide, [batch, channels, frames + 4, bins + 4])


def mask_clips(
    image: tf.Tensor, lengths: tf.Tensor, alpha: tf.Tensor, normalize: bool
) -> tf.Tensor:
    """Masks `(batch, channels, frames, bins)`. Padding is neither read nor changed."""
    padded = _replicate_edges(image, lengths)

    def ring(radius: int) -> tf.Tensor:
        corners = [(2 + radius * row, 2 + radius * column) for row, column in _DIRECTIONS]
        return sum(padded[..., y : y - 4 or None, x : x - 4 or None] for y, x in corners)

    inner = per_example(alpha, image)
    outer = inner * (inner + 1) / 2
    masked = image + inner * ring(1) + outer * ring(2)
    if normalize:
        masked /= 1 + 8 * (inner + outer)
    return tf.where(valid_steps(image, lengths), masked, image)


def fractional_mask(mel: Any, alpha: Any, normalize: bool = False) -> tf.Tensor:
    """Convolves a spectrogram with the mask of order `alpha`, replicating its edges.

    The kernel is 1 at the centre, `alpha` on the eight neighbours, and `alpha (alpha + 1) / 2`
    two steps out in the same eight directions.

    Args:
        mel: `(frames, bins)`, `(batch, frames, bins)` or `(batch, frames, bins, channels)`.
        alpha: A scalar or one per example.
        normalize: Divides by the kernel's sum, so that levels are kept.
    """
    mel = as_float(mel)
    rank = mel.shape.rank
    if rank not in (2, 3, 4):
        raise ValueError(f"mel must have 2 to 4 axes. Received shape {mel.shape}.")
    if rank == 4:
        image = tf.transpose(mel, [0, 3, 1, 2])
    else:
        image = mel[:, None] if rank == 3 else mel[None, None]
    lengths = tf.fill([dim(image, 0)], dim(image, 2))
    masked = mask_clips(image, lengths, as_float(alpha), normalize)
    return tf.transpose(masked, [0, 2, 3, 1]) if rank == 4 else tf.reshape(masked, tf.shape(mel))

"""Deterministic tensor maths behind the layers.

The names exported here take the shapes that users hold. The submodules work on the layers'
inner layout: waveforms `(batch, channels, samples)` and spectrograms
`(batch, channels, frames, bins)`.
"""

from fracaug_tf.ops.fractional_mask import fractional_mask
from fracaug_tf.ops.fractional_scale import fractional_mel_edges, fractional_mel_filterbank
from fracaug_tf.ops.mel import mel_filterbank, power_to_db
from fracaug_tf.ops.stft import power_spectrogram

__all__ = [
    "fractional_mask",
    "fractional_mel_edges",
    "fractional_mel_filterbank",
    "mel_filterbank",
    "power_spectrogram",
    "power_to_db",
]

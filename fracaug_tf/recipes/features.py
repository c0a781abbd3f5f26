"""The feature settings that suit a sample rate and clip length."""

import math
from typing import Any

from fracaug_tf.ops.mel import MelScale
from fracaug_tf.ops.stft import MOST_DROPPED_FRAMES

FEATURE_KEYS = (
    *("fft_length", "hop_length", "window_length", "num_frames", "padding"),
    *("num_mels", "min_hz", "max_hz", "log", "mel_scale", "norm", "range_db"),
)
_WINDOW_SECONDS = 1024 / 22050
_FRAMES = 128
_FEWEST_FRAMES = 40
_COMPACT_WINDOW_SECONDS, _COMPACT_FRAMES = 0.02, 256


def _power_of_two(samples: float) -> int:
    return min(2 ** round(math.log2(samples)), 16384)


def complete_features(
    given: dict[str, Any], sample_rate: int, samples: int | None, compact: bool = False
) -> dict[str, Any]:
    """Fills in what `given` leaves open. For 3 s at 22,050 Hz it is the paper's 128 x 128.

    `compact` features have at most 256 frames and 64 bands, for a quick training step.
    """
    features = dict(given)
    usual_fft = _power_of_two(_WINDOW_SECONDS * sample_rate)
    # A number of bands that was given may need the longer window.
    if compact and "num_mels" not in features:
        usual_fft = _power_of_two(_COMPACT_WINDOW_SECONDS * sample_rate)
        # Where frames would be averaged anyway, a longer window resolves low sounds better.
        if (samples or 0) >= _COMPACT_FRAMES * usual_fft // 2:
            usual_fft = _power_of_two(2 * usual_fft)
    # A window that was given must fit in the transform.
    usual_fft = max(usual_fft, 2 ** math.ceil(math.log2(features.get("window_length") or 1)))
    fft_length = features.setdefault("fft_length", usual_fft)
    hop = (features.get("window_length") or fft_length) // 2 if compact else fft_length // 4
    hop = min(hop, max((samples or 2**31) // _FEWEST_FRAMES, 1))
    hop = features.setdefault("hop_length", hop) or fft_length // 4
    frames = 1 + (samples or 0) // hop
    group = math.ceil(frames / _COMPACT_FRAMES) if compact else frames // _FRAMES
    if group > 1:
        even = frames // group // 4 * 4
        features.setdefault(
            "num_frames", even if frames - even * group <= MOST_DROPPED_FRAMES else frames // group
        )
    limits = features.get("min_hz", 0.0), features.get("max_hz"), features.get("mel_scale", "htk")
    usable = (
        count
        for count in ((64, 40, 32) if compact else (128, 64, 32))
        if count <= fft_length // (3 if compact else 8)
        and not MelScale(sample_rate, fft_length, count, *limits).empty_bands()
    )
    features.setdefault("num_mels", next(usable, 16))
    features.setdefault("log", True)
    return features

"""The named recipes, written as recipe files would be."""

from typing import Any

from fracaug_tf.layers import LAYERS

# The number of copies at which the EDAudio slides found each method best.
EDAUDIO_COPIES = {
    "pitch_shift": 2,
    "background_noise": 6,
    "segment_swap": 1,
    "segment_removal": 6,
    "time_mask": 6,
    "speaker_insertion": 1,
    "time_stretch": 2,
    "speed": 2,
    "volume": 2,
    "time_reverse": 2,
    "frequency_mask": 6,
    "frequency_insertion": 6,
    "frequency_swap": 6,
}
# The length of the clips that EDAudio's intervals were chosen for.
EDAUDIO_SECONDS = 10.0
# The fractional paper's ranges. They also hold where a recipe file states none.
PAPER_ALPHAS = {
    "fractional_mel": (-0.2, 0.2),
    "mel_warp": (-0.2, 0.2),
    "fractional_mask": (0.0, 0.1),
}


def _in_proportion(name: str) -> dict[str, float]:
    has_intervals = "full_clip_seconds" in LAYERS[name].all_rules()
    return {"full_clip_seconds": EDAUDIO_SECONDS} if has_intervals else {}


def _as_often_as(copies: int) -> dict[str, float]:
    """The share of augmented clips in a set of one original and `copies` copies."""
    return {"probability": copies / (copies + 1)}


def _warp(**settings: Any) -> dict[str, Any]:
    return {"fractional_mel": settings}


def _mask(**settings: Any) -> dict[str, Any]:
    return {"fractional_mask": {"probability": 1.0, **settings}}


_PAPER_WARP = _warp(alpha=PAPER_ALPHAS["fractional_mel"], num_alphas=5)
_PAPER_MASK = _mask(alpha=PAPER_ALPHAS["fractional_mask"], num_alphas=5)
_MOVES = [
    {"mel_warp": {"alpha": [-0.05, 0.05]}},
    {"mel_tempo": {"rate": [0.75, 1.3], "wander_octaves": 0.6}},
    {"mel_shift": {"fraction": [-0.1, 0.3], "into_padding": True}},
]

PRESETS: dict[str, dict[str, Any]] = {
    "none": {"stages": []},
    # benchmarks/search chose this, and docs/accuracy.md says what it gains.
    "recommended": {
        "clean_share": 0.1,
        "stages": [
            *_MOVES,
            {"mel_mix_style": {"share": [0, 0.8], "probability": 0.5}},
            {"mel_equalizer": {"gain_db": [-8, 8]}},
            {"mel_noise": {"snr_db": [10, 50], "tilt_db": [-25, 25], "probability": 0.6}},
            {
                "specaugment": {
                    "num_time_masks": 1,
                    "num_frequency_masks": 1,
                    "time_fraction": [0, 0.1],
                    "frequency_fraction": [0, 0.15],
                }
            },
            {"mixup": {"alpha": 0.4, "keep_labels": True}},
        ],
    },
    # Its two knobs are `count` and `strength`. At half strength the ranges are the usual ones.
    "rand_augment": {
        "clean_share": 0.1,
        "stages": [
            {
                "some_of": {
                    "count": 3,
                    "strength": 0.5,
                    "layers": [
                        {"mel_warp": {"alpha": [-0.1, 0.1]}},
                        {"mel_tempo": {"rate": [0.5, 1.6], "wander_octaves": 1.2}},
                        {"mel_shift": {"fraction": [-0.2, 0.6], "into_padding": True}},
                        {"mel_mix_style": {"share": [0, 1]}},
                        {"mel_equalizer": {"gain_db": [-16, 16]}},
                        {"mel_noise": {"snr_db": [4, 44], "tilt_db": [-50, 50]}},
                        {
                            "specaugment": {
                                "time_fraction": [0, 0.2],
                                "frequency_fraction": [0, 0.1],
                            }
                        },
                    ],
                }
            }
        ],
    },
    # Whisper has heard noise and microphones enough, and loses by the other stages.
    "pretrained": {"stages": _MOVES},
    # For encoders that take waveforms: the nearest to what `recommended` does.
    "waveform": {
        "stages": [
            {"speed": {"rate": [0.9, 1.1], "interval_seconds": None}},
            {"shift": {"fraction": [-0.1, 0.1]}},
            {"equalizer": {"gain_db": [-8, 8]}},
            {"colored_noise": {"snr_db": [10, 50], "probability": 0.6}},
            {"gain": {"gain_db": [-12, 6]}},
        ]
    },
    "fractional": {"stages": [{"one_of": [_warp(), _mask()]}]},
    "paper_mask": {"copies": 2, "stages": [{"one_of": [{"compose": []}, _PAPER_MASK]}]},
    "paper_warp": {"copies": 2, "stages": [{"one_of": ["mel", _PAPER_WARP]}]},
    "paper_3_3": {"copies": 6, "stages": [{"one_of": [_PAPER_WARP, _PAPER_MASK]}]},
    "specaugment": {"stages": ["specaugment"]},
    "edaudio": {
        "stages": [
            {
                "compose": {
                    "layers": [
                        {"segment_removal": _in_proportion("segment_removal")},
                        "frequency_mask",
                    ],
                    **_as_often_as(6),
                }
            }
        ]
    },
    **{
        name: {"stages": [{name: _as_often_as(n) | _in_proportion(name)}]}
        for name, n in EDAUDIO_COPIES.items()
    },
}

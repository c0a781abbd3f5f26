"""Audio augmentation as Keras layers and XLA-compilable tf.data functions."""

import importlib
from typing import TYPE_CHECKING, Any

from fracaug_tf import ops
from fracaug_tf.data.audio import load_audio
from fracaug_tf.data.banks import donor_bank, load_bank
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import load_corpus
from fracaug_tf.data.shards import prepare
from fracaug_tf.data.tf_data import augment_dataset, map_fn
from fracaug_tf.layers import (
    LAYERS,
    AudioLayer,
    Bank,
    CenterCrop,
    Compose,
    Mel,
    MixUp,
    Normalize,
    OneOf,
    RandomAirAbsorption,
    RandomAliasing,
    RandomBackgroundNoise,
    RandomChannels,
    RandomClicks,
    RandomClipping,
    RandomCodec,
    RandomColoredNoise,
    RandomCompression,
    RandomCrop,
    RandomEqualizer,
    RandomFilter,
    RandomFractionalMask,
    RandomFractionalMel,
    RandomFrequencyInsertion,
    RandomFrequencyMask,
    RandomFrequencySwap,
    RandomGain,
    RandomImpulseResponse,
    RandomLayer,
    RandomLoudness,
    RandomMelBackground,
    RandomMelCrop,
    RandomMelEqualizer,
    RandomMelGain,
    RandomMelMixStyle,
    RandomMelNoise,
    RandomMelShift,
    RandomMelTempo,
    RandomMelWarp,
    RandomPitchShift,
    RandomPolarity,
    RandomQuantization,
    RandomRepeat,
    RandomReverb,
    RandomSegmentRemoval,
    RandomSegmentSwap,
    RandomShift,
    RandomSpeakerInsertion,
    RandomSpeed,
    RandomTimeMask,
    RandomTimeReverse,
    RandomTimeStretch,
    RandomTrim,
    RandomVolume,
    RandomVTLP,
    Recording,
    SomeOf,
    SpecAugment,
    SpecMix,
    Spectrogram,
    SpectrogramLayer,
    StrengthScheduler,
    register,
)
from fracaug_tf.models.compact import compact_cnn
from fracaug_tf.models.encoders.choosing import load_encoder
from fracaug_tf.models.papers import paper_cnn, resnet18
from fracaug_tf.recipes import PRESETS, Recipe, load_recipe
from fracaug_tf.serving.predict import predict
from fracaug_tf.serving.trained import load_model, model_info

if TYPE_CHECKING:
    from fracaug_tf.offline.augment import augment
    from fracaug_tf.offline.preview import preview
    from fracaug_tf.serving.detect import detect
    from fracaug_tf.serving.evaluate import evaluate
    from fracaug_tf.serving.export import export
    from fracaug_tf.studies.compare import compare
    from fracaug_tf.studies.hypermodel import HyperModel
    from fracaug_tf.studies.tune import tune
    from fracaug_tf.training.train import train

__version__ = "0.2.0"

# These bring in keras-tuner, SciPy or Matplotlib, which a served model does not need.
_ON_FIRST_USE = {
    "HyperModel": "studies.hypermodel",
    "augment": "offline.augment",
    "compare": "studies.compare",
    "detect": "serving.detect",
    "evaluate": "serving.evaluate",
    "export": "serving.export",
    "preview": "offline.preview",
    "train": "training.train",
    "tune": "studies.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'fracaug_tf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fracaug_tf.{_ON_FIRST_USE[name]}"), name)


__all__ = [
    "LAYERS",
    "PRESETS",
    "AudioLayer",
    "Bank",
    "CenterCrop",
    "Compose",
    "Corpus",
    "HyperModel",
    "Mel",
    "MixUp",
    "Normalize",
    "OneOf",
    "RandomAirAbsorption",
    "RandomAliasing",
    "RandomBackgroundNoise",
    "RandomChannels",
    "RandomClicks",
    "RandomClipping",
    "RandomCodec",
    "RandomColoredNoise",
    "RandomCompression",
    "RandomCrop",
    "RandomEqualizer",
    "RandomFilter",
    "RandomFractionalMask",
    "RandomFractionalMel",
    "RandomFrequencyInsertion",
    "RandomFrequencyMask",
    "RandomFrequencySwap",
    "RandomGain",
    "RandomImpulseResponse",
    "RandomLayer",
    "RandomLoudness",
    "RandomMelBackground",
    "RandomMelCrop",
    "RandomMelEqualizer",
    "RandomMelGain",
    "RandomMelMixStyle",
    "RandomMelNoise",
    "RandomMelShift",
    "RandomMelTempo",
    "RandomMelWarp",
    "RandomPitchShift",
    "RandomPolarity",
    "RandomQuantization",
    "RandomRepeat",
    "RandomReverb",
    "RandomSegmentRemoval",
    "RandomSegmentSwap",
    "RandomShift",
    "RandomSpeakerInsertion",
    "RandomSpeed",
    "RandomTimeMask",
    "RandomTimeReverse",
    "RandomTimeStretch",
    "RandomTrim",
    "RandomVTLP",
    "RandomVolume",
    "Recipe",
    "Recording",
    "SomeOf",
    "SpecAugment",
    "SpecMix",
    "Spectrogram",
    "SpectrogramLayer",
    "StrengthScheduler",
    "augment",
    "augment_dataset",
    "compact_cnn",
    "compare",
    "detect",
    "donor_bank",
    "evaluate",
    "export",
    "load_audio",
    "load_bank",
    "load_corpus",
    "load_encoder",
    "load_model",
    "load_recipe",
    "map_fn",
    "model_info",
    "ops",
    "paper_cnn",
    "predict",
    "prepare",
    "preview",
    "register",
    "resnet18",
    "train",
    "tune",
]

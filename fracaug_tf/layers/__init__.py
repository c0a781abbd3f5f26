"""Keras layers: each method's settings and sampling. Importing this registers them all."""

from fracaug_tf.layers.bands import (
    RandomFrequencyInsertion,
    RandomFrequencyMask,
    RandomFrequencySwap,
)
from fracaug_tf.layers.composers import Compose, OneOf, SomeOf
from fracaug_tf.layers.core.base import AudioLayer, RandomLayer, SpectrogramLayer
from fracaug_tf.layers.core.recordings import Bank, Recording
from fracaug_tf.layers.core.registry import LAYERS, register
from fracaug_tf.layers.features import Mel, Spectrogram
from fracaug_tf.layers.filters import RandomEqualizer, RandomImpulseResponse
from fracaug_tf.layers.gain import RandomGain
from fracaug_tf.layers.insertion import RandomSpeakerInsertion
from fracaug_tf.layers.masks import RandomFractionalMask, SpecAugment
from fracaug_tf.layers.mel_colours import RandomMelEqualizer, RandomMelMixStyle, RandomMelNoise
from fracaug_tf.layers.mel_levels import RandomMelBackground, RandomMelGain
from fracaug_tf.layers.mel_timing import RandomMelCrop, RandomMelShift, RandomMelTempo
from fracaug_tf.layers.mixing import MixUp, SpecMix
from fracaug_tf.layers.noise import RandomBackgroundNoise, RandomColoredNoise
from fracaug_tf.layers.segments import (
    RandomSegmentRemoval,
    RandomSegmentSwap,
    RandomTimeMask,
    RandomTimeReverse,
    RandomVolume,
)
from fracaug_tf.layers.shift import RandomShift
from fracaug_tf.layers.tempo import RandomPitchShift, RandomSpeed, RandomTimeStretch
from fracaug_tf.layers.warps import RandomFractionalMel, RandomMelWarp, RandomVTLP

__all__ = [
    "LAYERS",
    "AudioLayer",
    "Bank",
    "Compose",
    "Mel",
    "MixUp",
    "OneOf",
    "RandomBackgroundNoise",
    "RandomColoredNoise",
    "RandomEqualizer",
    "RandomFractionalMask",
    "RandomFractionalMel",
    "RandomFrequencyInsertion",
    "RandomFrequencyMask",
    "RandomFrequencySwap",
    "RandomGain",
    "RandomImpulseResponse",
    "RandomLayer",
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
    "RandomSegmentRemoval",
    "RandomSegmentSwap",
    "RandomShift",
    "RandomSpeakerInsertion",
    "RandomSpeed",
    "RandomTimeMask",
    "RandomTimeReverse",
    "RandomTimeStretch",
    "RandomVTLP",
    "RandomVolume",
    "Recording",
    "SomeOf",
    "SpecAugment",
    "SpecMix",
    "Spectrogram",
    "SpectrogramLayer",
    "register",
]

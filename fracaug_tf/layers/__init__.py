"""Keras layers: each method's settings and sampling. Importing this registers them all."""

from fracaug_tf.layers.bands import (
    RandomFrequencyInsertion,
    RandomFrequencyMask,
    RandomFrequencySwap,
)
from fracaug_tf.layers.channels import RandomChannels
from fracaug_tf.layers.composers import Compose, OneOf, SomeOf
from fracaug_tf.layers.core.base import AudioLayer
from fracaug_tf.layers.core.random_layer import RandomLayer, SpectrogramLayer
from fracaug_tf.layers.core.recordings import Bank, Recording
from fracaug_tf.layers.core.registry import LAYERS, register
from fracaug_tf.layers.crops import CenterCrop, RandomCrop, RandomRepeat, RandomTrim
from fracaug_tf.layers.distortion import (
    RandomAliasing,
    RandomClipping,
    RandomCodec,
    RandomQuantization,
)
from fracaug_tf.layers.dynamics import Normalize, RandomCompression, RandomLoudness
from fracaug_tf.layers.features import Mel, Spectrogram
from fracaug_tf.layers.filters import RandomEqualizer, RandomFilter
from fracaug_tf.layers.gain import RandomGain, RandomPolarity
from fracaug_tf.layers.insertion import RandomSpeakerInsertion
from fracaug_tf.layers.masks import RandomFractionalMask, SpecAugment
from fracaug_tf.layers.mel_colours import RandomMelEqualizer, RandomMelMixStyle, RandomMelNoise
from fracaug_tf.layers.mel_levels import RandomMelBackground, RandomMelGain
from fracaug_tf.layers.mel_timing import RandomMelCrop, RandomMelShift, RandomMelTempo
from fracaug_tf.layers.mixing import MixUp, SpecMix
from fracaug_tf.layers.noise import RandomBackgroundNoise, RandomClicks, RandomColoredNoise
from fracaug_tf.layers.rooms import RandomAirAbsorption, RandomImpulseResponse, RandomReverb
from fracaug_tf.layers.segments import (
    RandomSegmentRemoval,
    RandomSegmentSwap,
    RandomTimeMask,
    RandomTimeReverse,
    RandomVolume,
)
from fracaug_tf.layers.shift import RandomShift
from fracaug_tf.layers.strength import StrengthScheduler
from fracaug_tf.layers.tempo import RandomPitchShift, RandomSpeed, RandomTimeStretch
from fracaug_tf.layers.warps import RandomFractionalMel, RandomMelWarp, RandomVTLP

__all__ = [
    "LAYERS",
    "AudioLayer",
    "Bank",
    "CenterCrop",
    "Compose",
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
    "Recording",
    "SomeOf",
    "SpecAugment",
    "SpecMix",
    "Spectrogram",
    "SpectrogramLayer",
    "StrengthScheduler",
    "register",
]

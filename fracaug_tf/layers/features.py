"""The feature layers, which draw nothing."""

import warnings
from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core import tracing
from fracaug_tf.layers.core.base import TIME_AXIS, AudioLayer
from fracaug_tf.layers.core.following import FRAME_STEPS, ORIGINS, Follows
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch, Domain
from fracaug_tf.layers.settings import FLAG, SAMPLE_RATE, Choice, Number
from fracaug_tf.ops.mel import MelScale, power_to_db
from fracaug_tf.ops.stft import group_bounds, power_spectrogram
from fracaug_tf.ops.tensors import Size, valid_steps

SCALE_RULES = {
    "sample_rate": SAMPLE_RATE,
    "min_hz": Number(0, 384_000),
    "max_hz": Number(1, 384_000, optional=True),
}
MEL_SCALE = Choice(("htk", "slaney"))


def _may_use_fft() -> bool:
    return tracing.runs_on_gpu() and not tracing.inside_export()


@register("spectrogram")
class Spectrogram(AudioLayer):
    """Waveform to power spectrogram, equal to `abs(librosa.stft(x)) ** 2` with time first.

    `(batch, samples)` becomes `(batch, frames, fft_length // 2 + 1)`, and `lengths` is converted
    from samples to frames. `targets` becomes a spectrogram too.

    Args:
        fft_length: Samples per transform; even.
        hop_length: Samples between frames; a quarter of `fft_length` by default.
        num_frames: Averages frames in groups to give this many. At most three are dropped, to
            make the groups equal.
        window_length: Samples under the periodic Hann window; `fft_length` by default.
        crop_frames: Keeps the groups equal, however many frames that drops from the end.
        padding: What lies beyond a row's ends: `"zeros"`, or their mirror image with `"reflect"`.

    Example:
        >>> fa.Spectrogram(1024, 256, num_frames=128)(np.zeros((2, 66150))).shape
        TensorShape([2, 128, 513])
    """

    follows = Follows.SOUND
    rules = {
        "fft_length": Number(16, 16384, whole=True),
        "hop_length": Number(1, 2**20, whole=True),
        "num_frames": Number(1, 2**20, whole=True, optional=True),
        "window_length": Number(2, 16384, whole=True, optional=True),
        "crop_frames": FLAG,
        "padding": Choice(("zeros", "reflect")),
    }
    padding = "zeros"
    chunk_values = 140_000

    def __init__(
        self,
        fft_length: int = 1024,
        hop_length: int | None = None,
        num_frames: int | None = None,
        *,
        window_length: int | None = None,
        crop_frames: bool = False,
        padding: str = "zeros",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(fft_length=fft_length)
        self.configure(
            hop_length=self.fft_length // 4 if hop_length is None else hop_length,
            num_frames=num_frames,
            window_length=window_length,
            crop_frames=crop_frames,
        )
        self.configure_unusual(padding=padding)
        if self.fft_length % 2:
            raise self.error(f"fft_length must be even. Received {fft_length}; add 1.")
        if (self.window_length or 0) > self.fft_length:
            raise self.error(
                f"window_length must be at most fft_length, {fft_length}. Received {window_length}."
            )

    @property
    def gives(self) -> Domain:
        return Domain.POWER

    def check(self, batch: Batch, training: bool) -> None:
        if _may_use_fft():
            tracing.refuse_later_maps(
                lambda: self.error(
                    "this function was traced for the GPU, with an FFT that can hang in tf.data. "
                    "Map a function that has not been called yet, or fracaug_tf.map_fn(layer)."
                )
            )

    def features(self, batch: Batch) -> Batch:
        frames = 1 + batch["lengths"] // self.hop_length
        unpadded = tf.reduce_max(batch["capacity"])
        capacity, every = self.output_steps(unpadded), 1 + unpadded // self.hop_length
        result, used = {}, every
        if self.num_frames is not None:
            bounds = group_bounds(every, self.num_frames, self.crop_frames)
            frames = tf.reduce_sum(tf.cast(bounds[:-1] < frames[:, None], tf.int32), axis=1)
            used = bounds[-1]
        if FRAME_STEPS in batch:
            # Labels stay spread over the row, so they move only if frames are dropped or added.
            result[FRAME_STEPS] = batch[FRAME_STEPS] * (capacity / unpadded)
            if self.num_frames is not None:
                span = (unpadded / capacity) * (used / every)
                result[ORIGINS] = lambda places: places * span
        power = power_spectrogram(
            batch["audio"], **self.settings, unpadded=unpadded, native_fft=_may_use_fft()
        )
        return result | {
            "audio": power,
            "lengths": frames,
            "capacity": tf.zeros_like(frames) + capacity,
        }

    def output_steps(self, steps: Size) -> Size:
        return self.num_frames or 1 + steps // self.hop_length

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Spectrogram:
        # A model stored without this setting was trained on cropped frames.
        return cls(**dict[str, Any](crop_frames=True) | config)


def check_frequency_limits(layer: AudioLayer) -> None:
    nyquist = layer.sample_rate / 2
    if not layer.min_hz < (layer.max_hz or nyquist) <= nyquist:
        raise layer.error(
            f"min_hz must be below max_hz, and max_hz at most half the sample rate, {nyquist:g}. "
            f"Received min_hz={layer.min_hz:g} and max_hz={layer.max_hz}."
        )


@register("mel")
class Mel(AudioLayer):
    """Power spectrogram to log-Mel, by default equal to librosa's with `htk=True, norm=None`.

    `(batch, frames, bins)` becomes `(batch, frames, num_mels)`.

    Args:
        sample_rate: Of the audio, in hertz.
        num_mels: The number of bands.
        min_hz: The lowest edge.
        max_hz: The highest edge; half the sample rate by default.
        log: Gives `10 log10(max(x, 1e-10))` rather than power.
        mel_scale: `"htk"`, or `"slaney"`, which is linear below 1 kHz.
        norm: `"slaney"` gives each filter an area of 1, rather than a peak of 1.
        range_db: Raises what lies further than this under each clip's own peak.
        fft_length: Read from the input by default. Give it to have the bank checked at once.
        time_axis: 1 for `(batch, frames, bins)`, -1 for `(batch, bins, frames)`.

    Example:
        >>> fa.Mel(22050, num_mels=64)(np.ones((2, 100, 513))).shape
        TensorShape([2, 100, 64])
    """

    follows = Follows.SOUND
    rules = SCALE_RULES | {
        "num_mels": Number(2, 2048, whole=True),
        "log": FLAG,
        "mel_scale": MEL_SCALE,
        "norm": Choice((None, "slaney")),
        "range_db": Number(1, 400, optional=True),
        "fft_length": Number(16, 16384, whole=True, optional=True),
        "time_axis": TIME_AXIS,
    }
    takes = Domain.POWER
    mel_scale, norm, range_db = "htk", None, None

    def __init__(
        self,
        sample_rate: int = 22050,
        num_mels: int = 128,
        *,
        min_hz: float = 0.0,
        max_hz: float | None = None,
        log: bool = True,
        mel_scale: str = "htk",
        norm: str | None = None,
        range_db: float | None = None,
        fft_length: int | None = None,
        time_axis: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(
            sample_rate=sample_rate,
            num_mels=num_mels,
            min_hz=min_hz,
            max_hz=max_hz,
            log=log,
            fft_length=fft_length,
            time_axis=time_axis,
        )
        self.configure_unusual(mel_scale=mel_scale, norm=norm, range_db=range_db)
        check_frequency_limits(self)
        if self.fft_length is not None:
            self.scale(self.fft_length // 2 + 1)

    @property
    def gives(self) -> Domain:
        return Domain.MEL

    def check(self, batch: Batch, training: bool) -> None:
        if "audio" in batch:
            # Decibels show at once, and reading every value would slow the projection.
            self.require(
                tf.reduce_min(batch["audio"][:1, :8]) >= 0,
                "it takes power, and received negative values. Leave out the logarithm before it.",
            )

    def scale(self, bins: int | None) -> MelScale:
        """The plain bank for a spectrum of `bins`. Warns if one of its bands is empty."""
        if bins is None and self.fft_length is None:
            raise self.error("the number of bins is unknown while tracing. Give fft_length.")
        fft_length = self.fft_length or 2 * ((bins or 0) - 1)
        if bins not in (None, fft_length // 2 + 1):
            raise self.error(
                f"fft_length={fft_length} means {fft_length // 2 + 1} bins. Received {bins}. "
                "Give Spectrogram the same fft_length, or check time_axis."
            )
        scale = MelScale(
            self.sample_rate,
            fft_length,
            self.num_mels,
            self.min_hz,
            self.max_hz,
            self.mel_scale,
            self.norm,
        )
        if empty := scale.empty_bands():
            warnings.warn(
                f"{empty} of {self.num_mels} Mel bands are empty at {self.sample_rate} Hz with an "
                f"FFT of {fft_length}. Lower num_mels, or raise fft_length or min_hz.",
                stacklevel=1,
            )
        return scale

    def project(self, batch: Batch, scale: MelScale, edge_hz: Any, most_bins: Any) -> Batch:
        """Applies the triangles on `edge_hz`: one set of edges, or one per example."""
        mel = scale.project(batch["audio"], edge_hz, most_bins)
        if self.range_db:
            own = tf.where(valid_steps(mel, batch["lengths"]), mel, 0.0)
            peak = tf.reduce_max(own, (1, 2, 3), keepdims=True)
            mel = tf.maximum(mel, peak * 10 ** (-self.range_db / 10))
        return {"audio": power_to_db(mel) if self.log else mel}

    def features(self, batch: Batch) -> Batch:
        scale = self.scale(batch["audio"].shape[3])
        return self.project(batch, scale, scale.edge_hz, scale.most_bins(scale.edge_hz[None]))

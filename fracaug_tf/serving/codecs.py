"""Sends a clip through a real encoder and its decoder."""

import io

import av
import numpy as np
import scipy.signal
import soxr

_LONGEST_DELAY = 1500
# Container, encoder, and the sample rates at which it offers low bit rates.
_ENCODERS = {
    "mp3": ("mp3", "libmp3lame", (8000, 11025, 12000, 16000, 22050, 24000)),
    "opus": ("ogg", "libopus", (8000, 12000, 16000, 24000)),
}


def encoded(audio: np.ndarray, sample_rate: int, codec: str, kbps: int) -> np.ndarray:
    """A mono clip after `"mp3"` or `"opus"`, as long as it was and without their delay."""
    container, encoder, rates = _ENCODERS[codec]
    rate = next((rate for rate in rates if rate >= sample_rate), rates[-1])
    # Encoders take a full scale of 1.
    scale = max(float(np.abs(audio).max()), 1.0)
    samples = soxr.resample(np.float32(audio / scale), sample_rate, rate)
    # A clip of a few samples would leave the file without a frame.
    samples = np.pad(samples, (0, max(rate // 10 - len(samples), 0)))
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(encoder, rate, {"b": f"{kbps}k"}, layout="mono")
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    with av.open(file, "r", container) as source:
        frames = list(source.decode(audio=0))
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    decoded = soxr.resample(decoded, frames[0].sample_rate, sample_rate)
    delay = np.argmax(scipy.signal.correlate(decoded, audio)[len(audio) - 1 :][:_LONGEST_DELAY])
    decoded = decoded[delay : delay + len(audio)] * scale
    return np.pad(decoded, (0, len(audio) - len(decoded)))

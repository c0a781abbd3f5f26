"""torchaudio on the GPU. It gives a whole batch one setting, where we draw one for each clip."""

import numpy as np
import torch
from torchaudio import functional, transforms

from benchmarks.speed import cases, torch_side
from benchmarks.speed.cases import RATE


def _stretch(audio, window):
    spectra = torch.stft(audio, 512, 128, window=window, return_complex=True)
    advance = torch.linspace(0, torch.pi * 128, 257, device=audio.device)[:, None]
    return torch.istft(functional.phase_vocoder(spectra, 1.1, advance), 512, 128, window=window)


def _low_pass(audio):
    return functional.lowpass_biquad(functional.lowpass_biquad(audio, RATE, 2000), RATE, 2000)


def _for_each_clip(recordings, work):
    return torch.from_numpy(np.stack(recordings * (work.batch // len(recordings)))).cuda()


def transform(work):
    """None where torchaudio has no such method."""
    match work.name:
        case "features" | "whisper" | "specaugment":
            return torch_side.transform(work.name, "cuda")
        case "pitch_shift":
            return transforms.PitchShift(RATE, 2).cuda()
        case "time_stretch":
            window = torch.hann_window(512).cuda()
            return lambda audio: _stretch(audio, window)
        case "speed":
            return transforms.Speed(RATE, 1.1).cuda()
        case "low_pass":
            return _low_pass
        case "peak":
            return lambda audio: functional.equalizer_biquad(audio, RATE, 1000, 6)
        case "impulse_response":
            rooms = _for_each_clip(cases.rooms(), work)
            return lambda audio: functional.fftconvolve(audio, rooms)[:, : audio.shape[1]]
        case "background_noise":
            noise = _for_each_clip(cases.noises(), work)
            snr = torch.full([work.batch], 10.0).cuda()
            return lambda audio: functional.add_noise(audio, noise[:, : audio.shape[1]], snr)
    return None

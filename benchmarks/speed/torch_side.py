"""torchaudio, on whole batches with its own threads. `numpy_side` also runs it clip by clip."""

import torch
from torchaudio import transforms

from benchmarks.speed import cases


def transform(name, device="cpu"):
    if name == "specaugment":
        masks = transforms.SpecAugment(2, 13, 2, 7, iid_masks=True)
        return torch.inference_mode()(lambda mel: masks(mel.unsqueeze(-3)).squeeze(-3))
    if name == "whisper":
        slaney = {"norm": "slaney", "mel_scale": "slaney"}
        mel = transforms.MelSpectrogram(cases.RATE, 400, hop_length=160, n_mels=80, **slaney)
    else:
        mel = transforms.MelSpectrogram(cases.PAPER_RATE, 1024, hop_length=256, n_mels=128)
    decibels = transforms.AmplitudeToDB(top_db=80 if name == "whisper" else None)
    return torch.inference_mode()(torch.nn.Sequential(mel, decibels).to(device))


def prepare(work):
    return cases.in_turn(transform(work.name), cases.inputs(work, torch.from_numpy), work)

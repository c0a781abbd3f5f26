"""The torchaudio peers."""

import torch
from torchaudio import transforms

from benchmarks.speed import cases


def prepare(name, who, batch, seconds):
    inputs = torch.from_numpy(cases.make_input(name, batch, seconds))
    if name == "features":
        mel = transforms.MelSpectrogram(cases.PAPER_RATE, 1024, hop_length=256, n_mels=128)
        module = torch.nn.Sequential(mel, transforms.AmplitudeToDB())
    else:
        module, inputs = transforms.SpecAugment(2, 13, 2, 7, iid_masks=True), inputs[:, None]
    return torch.inference_mode()(lambda: module(inputs)), batch

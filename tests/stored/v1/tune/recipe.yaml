version: 1
sample_rate: 4000
seconds: 0.1
stages:
- spectrogram: {fft_length: 256, hop_length: 10, num_frames: null}
- mel: {num_mels: 32, min_hz: 0.0, log: true, fft_length: 256}

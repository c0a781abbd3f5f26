version: 1
sample_rate: 4000
seconds: 0.1
stages:
- time_mask: {full_clip_seconds: 10.0}
- spectrogram: {num_frames: 24, crop_frames: false}
- mel_gain
made_on: {sample_rate: 4000, seconds: 0.1, clips: 21b90cdfeb 6b9b8f86cf}

"""Times the layers' XLA programs on an NVIDIA GPU, beside torchaudio."""

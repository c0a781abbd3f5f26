"""Frozen, pretrained encoders that stand between augmentation and a small head."""

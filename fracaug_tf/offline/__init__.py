"""Augmentation that is written to files."""

"""Trained models: opening, predicting and exporting."""

"""Models, training, tuning, comparison, offline expansion and serving."""

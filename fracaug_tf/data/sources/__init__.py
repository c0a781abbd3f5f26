"""Turns the way that a data set lies on disk into a list of entries."""

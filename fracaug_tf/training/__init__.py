"""A plan describes a run, and `run` carries it out."""

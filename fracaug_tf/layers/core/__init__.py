"""The machinery that every method shares: inputs, draws, compilation and saving."""

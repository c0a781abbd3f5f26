"""Networks from features to classes."""

"""The runs behind docs/accuracy.md."""

"""Many runs at once: tuning, comparing, and the papers' experiments."""

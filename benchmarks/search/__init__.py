"""The search for the default network, its schedule and the recommended recipe."""

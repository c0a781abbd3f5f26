"""Times every layer and command beside its peers. Run it with `make bench`."""

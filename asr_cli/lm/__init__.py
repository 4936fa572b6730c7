"""N-gram language models: estimation, interpolation, storage and queries."""

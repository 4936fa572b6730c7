"""Streaming recognition: a push-style session over a buffered or a stateful recogniser."""

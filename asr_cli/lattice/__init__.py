"""Structures that hold several hypotheses of one utterance."""

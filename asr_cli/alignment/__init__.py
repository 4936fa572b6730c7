"""Forced alignment of transcripts with audio, and checking transcripts against it."""

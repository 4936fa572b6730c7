"""Offline, long-form and streaming recognition, and decoder tuning."""

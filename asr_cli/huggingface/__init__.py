"""Downloading, loading and quantizing Hugging Face models."""

"""The acoustic model's configuration and torch modules."""

"""Training criteria for acoustic models. Each is a `Loss`."""

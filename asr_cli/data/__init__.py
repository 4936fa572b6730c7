"""Training data: the feature cache, datasets, batch sampling and augmentation."""

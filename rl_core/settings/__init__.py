"""Frozen, self-validating settings. Nothing here loads TensorFlow."""

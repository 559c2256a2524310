"""A training run, from resolving its settings to exporting its policy."""

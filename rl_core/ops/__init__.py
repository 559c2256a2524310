"""Tensor operations that all algorithms share: returns, masks, distributions and the optimiser."""

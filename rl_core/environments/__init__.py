"""Batches of Atari and Gymnasium environments behind one interface."""

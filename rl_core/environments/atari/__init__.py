"""Atari games on the Arcade Learning Environment, and their published scores."""

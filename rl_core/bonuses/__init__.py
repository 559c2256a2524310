"""Exploration bonuses, and the samplers that choose the frames which they train on."""

"""Actors: they play with recent weights and record unrolls."""

"""Carries unrolls from actors to the learner through Reverb."""

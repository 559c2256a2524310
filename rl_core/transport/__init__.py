"""Carries unrolls from actors to the learner. `base` has the protocols that a back end implements."""

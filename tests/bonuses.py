"""Batches for bonuses, and a user's own bonuses."""

import numpy as np
import tensorflow as tf

import rl_core
from rl_core.bonuses.base import Batch

PACKAGED = {
    **{name: {"bonus": name} for name in ("rnd", "counts", "simhash", "pseudo_counts", "dynamics")},
    **{name: {"bonus": name} for name in ("icm", "disagreement", "ngu", "noveld", "e3b")},
    "learnt_simhash": {"bonus": "simhash", "simhash_code": "learnt"},
    **{kind: {"bonus": "dynamics", "dynamics_features": kind} for kind in ("pixels", "vae", "inverse")},
    "coverage": {"bonus": "coverage"},
}


def walk(states, firsts=(0,), actions=None, env_id=0):
    """One environment's batch, which passes through `states`. Episodes start at the indices `firsts`."""
    states = np.asarray(states)[:, None]
    is_first = np.isin(np.arange(len(states)), firsts)[:, None]
    actions = np.zeros((len(states) - 1, 1), int) if actions is None else np.asarray(actions)[:, None]
    return Batch(states[:-1], actions, states[1:], is_first[:-1], ~is_first[1:], np.array([env_id]))


def side_by_side(*batches):
    *rows, env_ids = zip(*batches, strict=True)
    return Batch(*(np.concatenate(parts, 1) for parts in rows), np.concatenate(env_ids))


class One(rl_core.Bonus):
    def rewards(self, batch):
        return np.ones(batch.valid.shape)


class Clock(rl_core.Bonus):
    """Pays each transition its place in the episode, which only play that comes once and in order gives."""

    coefficient = 0.5

    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space)
        self.scored = tf.Variable(0)
        self.places = np.zeros(100)

    def rewards(self, batch):
        self.scored.assign_add(batch.valid.size)
        paid = np.zeros(batch.valid.shape)
        for column, env_id in enumerate(batch.env_ids):
            for row, is_first in enumerate(batch.starts_episode[:, column]):
                paid[row, column] = self.places[env_id] = 1 if is_first else self.places[env_id] + 1
        return paid

    def train(self, batch):
        return {"loss": 7.0, "columns": len(batch.env_ids)}

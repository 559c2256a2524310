"""Gathers one synchronous batch from actors that may die and return."""

import collections

import numpy as np

from rl_core.settings.training import ActingSettings


class Gathering:
    """Keeps only what was played for this update, once, and takes each actor's share from one process."""

    def __init__(self, settings: ActingSettings, update: int) -> None:
        assert settings.num_actors and settings.envs_per_actor, "The settings must be resolved."
        self._update, self._envs_per_actor = update, settings.envs_per_actor
        self._share = settings.batch_size // settings.num_actors
        self._parts: dict[tuple[int, int], dict[tuple[int, int], np.ndarray]] = collections.defaultdict(dict)
        self._whole: dict[int, list[np.ndarray]] = {}
        self.missing = list(range(settings.num_actors))

    def add(self, records: np.ndarray, envelopes: np.ndarray) -> None:
        for record, envelope in zip(records, envelopes, strict=True):
            task = int(envelope["env_id"]) // self._envs_per_actor
            if envelope["update"] != self._update or task not in self.missing:
                continue
            part = self._parts[task, envelope["sender"]]
            part[envelope["serial"], envelope["env_id"]] = record
            if len(part) == self._share:
                self._whole[task] = [part[key] for key in sorted(part)]
                self.missing.remove(task)

    def batch(self) -> np.ndarray:
        return np.stack([record for task in sorted(self._whole) for record in self._whole[task]])

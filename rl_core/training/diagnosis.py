"""Watches a run for the usual signs that it cannot learn, and warns once of each."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.special

from rl_core.environments.action_specs import parts_of
from rl_core.environments.extras import LOGGED_PREFIX
from rl_core.ops.distributions import MASKED_LOGIT
from rl_core.training.run import Run
from rl_core.trajectory import Unroll, to_transitions

# What has not happened by then, or by the end of a shorter run, is worth a warning.
_PATIENCE_STEPS, _LEAST_STEPS = 20_000, 1000
_LONG_EPISODE_STEPS = 1000
_FIRST_UPDATES, _LEAST_ENTROPY_SHARE, _LEAST_LOG_STDDEV = 10, 0.05, -4.0


class Diagnosis:
    """Looks at each fresh batch until every sign has been seen or ruled out, and then costs nothing."""

    def __init__(self, run: Run) -> None:
        self._run, self._spec, self._steps = run, run.network.spec, 0
        self._first_observation: np.ndarray | None = None
        self._missing_keys = {
            extra.name for extra in self._spec.extras if extra.name.startswith(LOGGED_PREFIX)
        }
        is_atari, progress = self._spec.frames_per_step > 1, run.progress
        is_open = {
            "clipping": run.settings.rewards.reward_clipping == "unit" and not is_atari,
            "entropy": True,
            "reward": not any(progress.recent_returns),
            "episode": not (progress.episodes or is_atari),
            "observation": True,
            "info": bool(self._missing_keys),
            "bonus": True,
        }
        self._open = {sign for sign, value in is_open.items() if value}

    def check(self, unroll: Unroll) -> None:
        """Takes each batch, after it has been counted."""
        if not self._open:
            return
        self._steps += unroll.behaviour.shape[0] * unroll.behaviour.shape[1]
        self._rule_out(unroll)
        for sign, warning in list(self._warnings(unroll)):
            if sign in self._open:
                self._open.remove(sign)
                self._run.console.say(f"Warning: {warning}")

    def _rule_out(self, unroll: Unroll) -> None:
        transitions = to_transitions(unroll)
        self._missing_keys = {name for name in self._missing_keys if np.isnan(unroll.extras[name]).all()}
        is_absent = {
            "entropy": self._run.progress.updates > _FIRST_UPDATES,
            "reward": transitions.rewards.any(),
            "episode": transitions.ends_episode.any(),
            "observation": "observation" in self._open and self._has_changed(unroll.steps.observation),
            "info": not self._missing_keys,
            "bonus": (bonuses := self._run.learner.latest_bonuses) is None or bonuses.any(),
        }
        self._open -= {sign for sign, value in is_absent.items() if value}

    def _has_changed(self, observations: np.ndarray) -> bool:
        observations = np.asarray(observations)
        if self._first_observation is None:
            self._first_observation = observations[0, 0].copy()
        return bool((observations != self._first_observation).any())

    def _warnings(self, unroll: Unroll) -> Iterator[tuple[str, str]]:
        name, steps = self._spec.name, self._steps
        if "clipping" in self._open and (largest := np.abs(unroll.steps.reward).max()) > 1:
            yield (
                "clipping",
                (
                    f"{name} gave a reward of size {largest:.4g}, which is clipped to ±1 for learning, so "
                    "the agent cannot tell it from 1. To keep rewards' sizes, pass --reward_clipping=none "
                    "--normalise_rewards."
                ),
            )
        if "entropy" in self._open and self._is_nearly_certain(unroll):
            yield (
                "entropy",
                (
                    f"the policy has lost nearly all its entropy by update {self._run.progress.updates}, so "
                    "it no longer explores. Unless the task is solved, pass "
                    "--normalise_observations=running and --normalise_rewards, lower --learning_rate or "
                    "raise --entropy_cost."
                ),
            )
        is_late = self._run.is_finished and steps >= _LEAST_STEPS
        if not (is_late or steps >= _PATIENCE_STEPS):
            return
        has_bonus = self._run.learner.latest_bonuses is not None
        remedy = (
            "wait, raise --intrinsic_coefficient or try another --bonus" if has_bonus else "choose a --bonus"
        )
        yield (
            "reward",
            (
                f"{name} has given no reward in {steps:,} steps, so it has taught nothing yet. Check that "
                f"step() returns one. If rewards are just rare, {remedy}."
            ),
        )
        yield (
            "observation",
            (
                f"{name}'s observation has not changed in {steps:,} steps, so the policy cannot depend on "
                "it. Check that step() returns the new state, in a type and a space that can hold it."
            ),
        )
        yield (
            "bonus",
            (
                f"the bonus has been 0 for {steps:,} steps, so it changes nothing. ngu pays only from an "
                "episode's tenth step on. Choose another --bonus, or check what yours returns."
            ),
        )
        keys = ", ".join(sorted(key.removeprefix(LOGGED_PREFIX) for key in self._missing_keys))
        if is_late or "episode" not in self._open:  # Many keys come only at an episode's end.
            yield "info", f"--log_info lists {keys}, which {name}'s info has not held in {steps:,} steps."
        has_near_limit = (self._spec.time_limit or math.inf) <= 10 * _LONG_EPISODE_STEPS
        if not has_near_limit and (is_late or unroll.episode_length.min() >= _LONG_EPISODE_STEPS):
            yield (
                "episode",
                (
                    f"no episode of {name} has ended in {steps:,} steps, so there is no score, and no new "
                    "start to learn from. Check that step() sets terminated, or pass --max_episode_frames."
                ),
            )

    def _is_nearly_certain(self, unroll: Unroll) -> bool:
        """Returns whether every part of the action was drawn with almost no entropy."""
        parameters, verdicts = unroll.behaviour[to_transitions(unroll).valid], []
        for _, spec, _, columns in parts_of(self._spec.action):
            own = parameters[:, columns]
            if not spec.counts:
                verdicts.append(own.size and own[:, own.shape[1] // 2 :].max() < _LEAST_LOG_STDDEV)
                continue
            entries = np.split(own, np.cumsum(spec.counts[:-1], dtype=int), 1)
            entropy = sum(scipy.special.entr(scipy.special.softmax(logits, 1)).sum() for logits in entries)
            most = sum(np.log(np.maximum(1, (logits > MASKED_LOGIT / 2).sum(1))).sum() for logits in entries)
            verdicts.append(entropy < _LEAST_ENTROPY_SHARE * most)
        return all(verdicts)

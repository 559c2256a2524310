"""Environments as users write them. Pass them as `tests.user_tasks:Name`. It must not import Keras."""

import os
import signal
import sys
import time

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers


class Signal(gymnasium.Env):
    """Shows one of 4 signals, and pays 1 for naming it, 8 times. Chance scores 2."""

    observation_space, action_space = spaces.Box(0, 1, (4,)), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.shown = 0, int(self.np_random.integers(4))
        return self.observe(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), repr(action)
        reward, self.steps, self.shown = self.reward(action), self.steps + 1, int(self.np_random.integers(4))
        return self.observe(), reward, self.steps == 8, False, self.info()

    def observe(self):
        return np.float32(np.arange(4) == self.shown)

    def reward(self, action):
        return float(action == self.shown)

    def info(self):
        return {}


class GlobalSignal(Signal):
    """Draws its signal from NumPy's global generator."""

    def observe(self):
        self.shown = np.random.randint(4)
        return super().observe()


class Chosen(Signal):
    """Pays `size` for one action, whatever it shows."""

    def __init__(self, action=0, size=1.0, actions=4):
        self.action, self.size, self.action_space = action, size, spaces.Discrete(actions)

    def reward(self, action):
        return self.size * (action == self.action)


class Talkative(Signal):
    def reward(self, action):
        print("Some news " * 100)
        print("More news", file=sys.stderr)
        return super().reward(action)


def variant(**members):
    """Returns a factory of a Signal with other members."""
    return type("Variant", (Signal,), members)


# Observations


class Nested(Signal):
    """Half of the signal is in each of two leaves. `state` is also the name of a recurrent export's input."""

    observation_space = spaces.Dict(
        state=spaces.Box(-9, 9, (2,), np.float64),
        mission=spaces.Text(5),
        Deep=spaces.Tuple(
            [spaces.Text(3), spaces.Dict({"low bit": spaces.MultiDiscrete([3, 2], start=[-1, 5])})]
        ),
        lights=spaces.MultiBinary([1, 3]),
        phase=spaces.Discrete(9, start=1),
    )

    def observe(self):
        low, high = self.shown % 2, self.shown // 2
        leaves = {"state": [7.5 * high, -1.25], "lights": [[1, 0, 1]], "phase": 1 + self.steps}
        return leaves | {"mission": "go", "Deep": ("a", {"low bit": np.array([-1, 5 + low])})}


class Camera(Signal):
    observation_space = spaces.Dict(view=spaces.Box(0, 255, (3, 36, 40), np.uint8), high=spaces.Discrete(2))

    def observe(self):
        view = np.zeros((3, 36, 40), np.uint8)
        view[:, :, 20 * (self.shown % 2) :][:, :, :20] = 200
        return {"view": view, "high": self.shown // 2}


class Board(Signal):
    """Marks the signal's place, with any shape, type and level."""

    def __init__(self, shape=(7, 7, 3), dtype="uint8", level=8):
        self.observation_space, self.level = spaces.Box(0, 255, tuple(shape), np.dtype(dtype)), level

    def observe(self):
        board = np.zeros(self.observation_space.shape, self.observation_space.dtype)
        board.reshape(-1)[self.shown :: 4][:12] = self.level
        return board


# Actions


class Dials(Signal):
    action_space = spaces.MultiDiscrete([2, 3], np.int32, start=[4, -1])

    def reward(self, action):
        return float(action[0] - 4 == self.shown % 2 and action[1] == self.shown // 2)


class Switches(Signal):
    def __init__(self, count=2):
        self.action_space = spaces.MultiBinary(count)

    def reward(self, action):
        return float(action[0] + 2 * action[1] == self.shown)


class Buttons(Nested):
    action_space = spaces.Dict(
        low=spaces.Discrete(2, start=3), rest=spaces.Tuple([spaces.MultiBinary(1), spaces.Discrete(3)])
    )

    def reward(self, action):
        return float(action["low"] - 3 + 2 * action["rest"][0][0] == self.shown)


class Mixed(Signal):
    action_space = spaces.Tuple([spaces.Box(0, 10, (1,), np.float64), spaces.Discrete(2)])

    def reward(self, action):
        return float((action[0][0] > 5) + 2 * action[1] == self.shown)


class Levers(Signal):
    action_space = spaces.Dict(high=spaces.Box(-1, 1, (2,)), low=spaces.Box(0, 10, ()))

    def reward(self, action):
        return float((action["low"] > 5) + 2 * (action["high"][1] > 0) == self.shown)


# Masks. Each of these fails if a masked action is taken.


class MaskInInfo(Signal):
    """Allows the right action and one other. The last observation allows nothing."""

    def mask(self):
        return np.isin(np.arange(4), [self.shown, (self.shown + 1 + self.steps % 3) % 4]) & (self.steps < 8)

    def info(self):
        return {"action_mask": self.mask().astype(np.int8)}

    def step(self, action):
        assert self.mask()[action], "It took a masked action."
        return super().step(action)


class MaskMethod(MaskInInfo):
    info = Signal.info

    def action_masks(self):
        return self.mask().tolist()


class MaskInDict(MaskInInfo):
    observation_space = spaces.Dict(signal=Signal.observation_space, action_mask=spaces.Box(0, 1, (4,)))
    info = Signal.info

    def observe(self):
        return {"signal": super().observe(), "action_mask": self.mask()}


class MaskedDials(Dials):
    """Gives a mask for each dial, as Gymnasium's `sample` takes them."""

    def info(self):
        return {"action_mask": (np.int8([1, 1]), np.int8([0, 1, 1] if self.shown // 2 else [1, 1, 0]))}

    def step(self, action):
        assert self.info()["action_mask"][1][action[1] + 1], "It took a masked action."
        return super().step(action)


# Making environments


class Configured(Signal):
    def __init__(self, pay=1.0, label="plain"):
        self.pay, self.label = pay, label

    def reward(self, action):
        return self.pay

    def info(self):
        return {"steps": self.steps, "label": self.label} | ({"won": True} if self.steps == 8 else {})


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


def plus_one(env):
    return wrappers.TransformReward(env, lambda reward: reward + 1)


def limited_inside():
    return wrappers.TimeLimit(Signal(), 3)


class Troubled(Signal):
    """The environment with seed 12 dies, hangs or raises at its third step."""

    def __init__(self, trouble=None):
        self.trouble = trouble
        print("Nothing that is printed may reach the trainer's pipe.")

    def step(self, action):
        if self.np_random_seed == 12 and self.steps == 2:
            {"dies": lambda: os._exit(7), "hangs": lambda: time.sleep(3600), "raises": lambda: 1 / 0}[
                self.trouble
            ]()
        return super().step(action)


class SetsAlarm(Signal):
    def __init__(self):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)

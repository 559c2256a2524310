"""Tiny environments whose true values are known. Use them as `tests.tasks:Name-v0`."""

import multiprocessing
import sys
import time

import gymnasium
import keras
import numpy as np
from gymnasium import spaces


class Counting(gymnasium.Env):
    """Shows (episode, step, last action) and pays 10·step + action, so that any shift in time shows.

    Episodes last 3, 4, 5, 3, ... steps. Even ones terminate and odd ones run out of time.
    """

    observation_space = spaces.Box(-1, np.inf, (3,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self):
        self.episode = -1
        self.shown = np.zeros(3, np.float32)  # Reused on purpose, as some environments do.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.count = self.episode + 1, 0
        self.shown[:] = self.episode, 0, -1
        return self.shown, {}

    def step(self, action):
        self.count += 1
        self.shown[:] = self.episode, self.count, action
        ended = self.count == 3 + self.episode % 3
        is_even = self.episode % 2 == 0
        return self.shown, 10.0 * self.count + action, ended and is_even, ended and not is_even, {}


class Constant(gymnasium.Env):
    """One state and a reward of 2. With `ending`, the first step terminates."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)

    def __init__(self, ending=False, continuous=False):
        self.ending = ending
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), 2.0, self.ending, False, {}


class Memory(gymnasium.Env):
    """Shows a cue, then blanks, then pays 1 for naming the cue. Without memory the mean return is 0.5."""

    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(2)
    BLANK, ASK = 2, 3

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.count = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.count += 1
        if self.count == 4:
            return self.BLANK, float(action == self.cue), True, False, {}
        return self.ASK if self.count == 3 else self.BLANK, 0.0, False, False, {}


class Target(gymnasium.Env):
    """One step, whose best action is (13, -0.25), within bounds that are far from [-1, 1]."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Box(np.float32([10, -1]), np.float32([14, 0]))
    BEST = np.float32([13, -0.25])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        miss = (action - self.BEST) / (self.action_space.high - self.action_space.low)
        return np.ones(1, np.float32), -4 * float(miss @ miss), True, False, {}


class Noise(gymnasium.Env):
    """Random observations and episode ends in any pair of spaces. It refuses an action outside its own."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space, action
        reward, chance = self.np_random.normal(scale=2), self.np_random.random()
        return self.observation_space.sample(), reward, chance < 0.1, chance > 0.9, {}


class Faulty(Constant):
    """Goes wrong on its 50th step."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.count = fault, 0

    def step(self, action):
        self.count += 1
        observation, *rest = super().step(action)
        if self.count == 50:
            if self.fault == "raise":
                raise ValueError("the gearbox broke")
            if self.fault == "hang":
                time.sleep(3600)
            if self.fault == "exit":
                sys.exit(0)
            if self.fault == "shape":
                return 1.0, *rest
            if self.fault.startswith("reward"):
                return observation, 1e300 if self.fault == "reward" else [1, 2], *rest[1:]
            observation[:] = np.nan
        return observation, *rest


class SeedLength(Constant):
    """Every episode lasts 1 step under an even seed and 20 under an odd one."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.length = 20 if seed % 2 else 1
        self.count = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.count += 1
        return np.ones(1, np.float32), 1.0, self.count == self.length, False, {}


class Rooms(Counting):
    """Its episodes visit 3, 3, 4, 3, ... rooms: the lobby, and rooms that no other episode visits."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"room": "lobby"}

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"room": f"{self.episode}:{(self.count + 1) // 2}"}


class Corridor(gymnasium.Env):
    """Twelve cells and no reward. The right action alternates, and the wrong one leads back to the start."""

    observation_space = spaces.Discrete(12)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {"room": 0}

    def step(self, action):
        self.cell = self.cell + 1 if action == self.cell % 2 else 0
        return self.cell, 0.0, self.cell == 11, False, {"room": self.cell}


class Blink(gymnasium.Env):
    """Shows 0, then 1, which ends the episode."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, 0.0, True, False, {}


def small_torso():
    return keras.layers.Dense(5, "relu")


SPACES = {
    "Vector": (spaces.Box(-3, 3, (4,)), spaces.Discrete(3)),
    "Continuous": (spaces.Box(-3, 3, (4,)), spaces.Box(np.float32([0, -5]), np.float32([10, -4]))),
    "Offset": (spaces.Discrete(5, start=-2), spaces.Discrete(3, start=7)),
    "Matrix": (spaces.Box(-1, 1, (2, 3), np.float64), spaces.Box(0, 2, (2, 2), np.float64)),
    "Scalar": (spaces.Box(0, 9, (), np.int32), spaces.Box(0, 5, (2,), np.int64)),
    "Unbounded": (spaces.Box(0, 1, (3, 3, 2), bool), spaces.Box(np.float32([-np.inf, 0]), np.inf)),
    "Tenths": (spaces.Box(-3, 3, (4,)), spaces.Box(-0.1, 0.1, (1,), np.float64)),
    "Colour": (spaces.Box(0, 255, (40, 48, 3), np.uint8), spaces.Discrete(2)),
    "Grey": (spaces.Box(0, 255, (40, 40), np.uint8), spaces.Discrete(2)),
}
UNSUPPORTED = {
    "TextObservation": (spaces.Dict({"x": spaces.Text(2)}), spaces.Discrete(2)),
    "TextAction": (spaces.Discrete(2), spaces.Tuple([spaces.Discrete(2), spaces.Text(2)])),
}

for name, (observation_space, action_space) in (SPACES | UNSUPPORTED).items():
    arguments = {"observation_space": observation_space, "action_space": action_space}
    gymnasium.register(f"{name}-v0", Noise, kwargs=arguments)
for task in (Counting, Memory, Target, SeedLength, Rooms, Blink):
    gymnasium.register(f"{task.__name__}-v0", task)
for fault in ("raise", "hang", "nan", "exit", "shape", "reward", "rewards"):
    gymnasium.register(f"Faulty-{fault}-v0", Faulty, kwargs={"fault": fault})
gymnasium.register("TimeLimited-v0", Constant, max_episode_steps=3)
gymnasium.register("TimeLimitedContinuous-v0", Constant, max_episode_steps=3, kwargs={"continuous": True})
gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)
gymnasium.register("Ending-v0", Constant, kwargs={"ending": True})
gymnasium.register("Endless-v0", Constant)


class Slow(Constant):
    """Pays 5 at each step, and takes its time."""

    def step(self, action):
        time.sleep(0.001)
        observation, _, *rest = super().step(action)
        return observation, 5.0, *rest


class Sleepy(Constant):
    def step(self, action):
        time.sleep(0.5)
        return super().step(action)


class Frozen(Constant):
    def __init__(self):
        print("freezing", flush=True)
        time.sleep(3600)


class HangsOnce(Constant):
    """The first of them to take 500 steps waits for the event `release`, which the test sets up."""

    release, count = None, 0

    def step(self, action):
        self.count += 1
        if self.count == 500 and (release := HangsOnce.release):
            HangsOnce.release = None
            release.wait()
        return super().step(action)


class Forking(Constant):
    """Has a helper process, as a simulator might, and ends it with a signal."""

    def __init__(self):
        super().__init__()
        self.helper = multiprocessing.get_context("fork").Process(
            target=time.sleep, args=(3600,), daemon=True
        )
        self.helper.start()

    def close(self):
        self.helper.terminate()
        self.helper.join()


def exiting_cartpole():
    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: sys.exit(0))


def loud_cartpole():
    return gymnasium.wrappers.TransformReward(
        gymnasium.make("CartPole-v1"), lambda reward: print("stepping", flush=True) or reward
    )


gymnasium.register("Slow-v0", Slow, max_episode_steps=3)
for task in (Sleepy, Frozen, HangsOnce):
    gymnasium.register(f"{task.__name__}-v0", task)


class Gate(keras.layers.Layer):
    """Has weights of its own, one of them frozen, and layers in a list and in a dict."""

    def __init__(self):
        super().__init__()
        self.branches = [keras.layers.Dense(6), keras.layers.Dense(6, "tanh")]
        self.named = {"gate": keras.layers.Dense(6, "sigmoid")}

    def build(self, shape):
        self.shift = self.add_weight(name="shift", shape=(6,), initializer="random_normal", trainable=False)
        self.gain = self.add_weight(name="gain", shape=(6,), initializer="ones")

    def call(self, x):
        return self.gain * self.named["gate"](x) * (self.branches[0](x) + self.branches[1](x)) + self.shift


def varied_torso():
    """Layers whose weights the two Kerases name, order or track in different ways."""
    layers = keras.layers
    inputs = keras.Input((6,))
    functional = keras.Model(inputs, layers.Add()([inputs, layers.Dense(6)(layers.Dense(6)(inputs))]))
    return keras.Sequential(
        [
            *(layers.Conv2D(2, 5, 4), layers.BatchNormalization(), layers.DepthwiseConv2D(3)),
            *(layers.SeparableConv2D(2, 3), layers.AveragePooling2D(2), layers.Reshape((-1, 2))),
            *(layers.Conv1D(2, 2), layers.Flatten(), layers.Dropout(0.5), layers.LayerNormalization()),
            *(Gate(), functional, layers.PReLU()),
        ]
    )

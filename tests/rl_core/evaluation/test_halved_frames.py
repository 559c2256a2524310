"""A policy that was trained with --halve_frames takes whole frames, and sees what its actors saw."""

import numpy as np
import pytest
import tensorflow as tf

import impala_tf
import rl_core
from impala_tf.agent import IMPALA
from launchers.algorithms import DEFAULTS
from launchers.command_line import parse_settings
from rl_core.environments.factory import make_environments
from rl_core.evaluation.conversion import export_converted
from rl_core.evaluation.scores import evaluate
from rl_core.settings.training import EnvironmentSettings
from rl_core.training.setup import prepare_on_cpu
from rl_core.trajectory import Step
from tests.harness import small_run
from tests.stacks import HAS_REVERB

pytestmark = pytest.mark.xdist_group("halved_frames")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    values = {"env": "pong", "network": "tiny", "halve_frames": True, "max_episode_frames": 200}
    return small_run(tmp_path_factory.mktemp("halved"), **values, normalise_observations="running")


@pytest.fixture(scope="module")
def frames_and_logits(run):
    """Whole frames, and the logits that the network gives for an actor's view of the same moment."""
    whole, halved = (
        make_environments(EnvironmentSettings(env="pong", halve_frames=halves), 1, seed=0)
        for halves in (False, True)
    )
    for _ in range(30):
        whole.step(np.array([2])), halved.step(np.array([2]))
    step = tf.nest.map_structure(tf.constant, halved.current)
    assert step.observation.shape == (1, 4, 42, 42)
    return whole.current.observation, run.network.one_step(step, run.network.initial_state(1)).policy


def test_tiny_does_not_halve_them_again(run):
    assert run.network.body.encoder.encoded_shape == (42, 42, 4)


def test_the_export_and_the_loaded_run_take_whole_frames(run, frames_and_logits):
    frames, logits = frames_and_logits
    for policy in (rl_core.load_export(run.folder / "export"), impala_tf.load(run.folder)):
        assert policy.description["observation"]["shape"] == [4, 84, 84]
        np.testing.assert_allclose(policy.respond(frames)["logits"], logits, atol=1e-6)
        assert evaluate(policy, episodes=1)["lengths"] == [50]


def test_a_converted_export_agrees_on_real_play(run, tmp_path):
    export_converted(run.network, run.description, tmp_path / "lite", "tflite", 1e-4)
    assert list((tmp_path / "lite").glob("*.tflite"))


@pytest.mark.skipif(not HAS_REVERB, reason="TF-Agents needs the older stack.")
def test_a_tf_agents_policy_takes_whole_frames(run, frames_and_logits):
    from tf_agents.trajectories import time_step

    from rl_core.adapters import NetworkPolicy

    frames, logits = frames_and_logits
    policy = NetworkPolicy(run.network)
    assert policy.time_step_spec.observation.shape == (4, 84, 84)
    step = policy.action(time_step.restart(tf.constant(frames), 1))
    np.testing.assert_allclose(step.info["behaviour"], logits, atol=1e-6)


def test_the_network_itself_takes_whole_frames_too(run, frames_and_logits):
    frames, logits = frames_and_logits
    step = Step(*map(tf.constant, ([1], frames, [2], [0.0], [1.0])))
    np.testing.assert_array_equal(run.network.one_step(step, run.network.initial_state(1)).policy, logits)


@pytest.mark.parametrize(
    "flags, shape",
    [
        ([], (4, 42, 42)),
        (["--network=pooled"], (4, 42, 42)),
        (["--network=shallow"], (4, 84, 84)),
        (["--nohalve_frames"], (4, 84, 84)),
    ],
)
def test_pong_flags_halves_frames_for_the_networks_that_would_halve_them(flags, shape):
    requested = parse_settings(["--flagfile=pong.flags", *flags], DEFAULTS["impala"], "", "impala")
    settings, network = prepare_on_cpu(IMPALA, requested)
    assert network.spec.observation.shape == shape
    assert settings.environment.halve_frames is (shape[-1] == 42)

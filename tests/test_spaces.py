"""Nested observations, every kind of action and masks, through each algorithm and each way of acting."""

import importlib

import numpy as np
import pytest
import tensorflow as tf
import tree

import rl_core
from rl_core.environments.random_play import random_play
from tests import user_tasks
from tests.harness import small_network, small_run, small_settings, user_task

MASKS = {"action_masks": True}


def play(policy, env, passes_mask=False, greedy=False):
    """Returns the actions of two episodes. The environment itself checks their type and the mask."""
    actions = []
    for seed in range(2):
        (observation, info), reward, done = env.reset(seed=seed), 0.0, False
        policy.reset()
        while not done:
            mask = {"action_mask": info["action_mask"]} if passes_mask else {}
            actions.append(policy.act(observation, reward, greedy, **mask))
            observation, reward, done, _, info = env.step(actions[-1])
    return np.concatenate([np.ravel(leaf) for leaf in tree.flatten(actions)])


@pytest.mark.parametrize(
    ("algorithm", "name", "values"),
    [
        ("impala", "Buttons", {"recurrent": True, "normalise_observations": "running"}),
        ("impala", "MaskInInfo", MASKS),
        ("acer", "MaskedDials", MASKS | {"replay_start": 0}),
        ("acer", "Levers", {"recurrent": True}),
        ("rnd", "Mixed", {"recurrent": True}),
        ("rnd", "Camera", {"network": "tiny", "sampler": "per", "buffer_rollouts": 2}),
    ],
    ids=str,
)
def test_a_run_and_its_export_act_alike_and_within_the_space(tmp_path, algorithm, name, values):
    small_run(tmp_path, algorithm, env=user_task(name), total_frames=60, **values)
    env, masks = getattr(user_tasks, name)(), "action_masks" in values
    run, export = (
        importlib.import_module(f"{algorithm}_tf").load(tmp_path),
        rl_core.load_export(tmp_path / "export"),
    )
    np.testing.assert_allclose(
        play(run, env, masks, greedy=True), play(export, env, masks, greedy=True), atol=1e-5
    )
    assert len(set(play(export, env, masks))) > 1
    assert rl_core.evaluate(run, episodes=8)["returns"] == rl_core.evaluate(export, episodes=8)["returns"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "name"),
    [
        *(
            (algorithm, name)
            for algorithm in ("impala", "acer", "rnd")
            for name in ("Buttons", "MaskedDials")
        ),
        *[
            ("impala", "Mixed"),
            ("rnd", "Mixed"),
            ("acer", "Levers"),
            ("acer", "MaskInDict"),
            ("impala", "Camera"),
        ],
    ],
)
def test_the_default_recipe_learns_it(tmp_path, algorithm, name):
    masks, frames = name == "MaskedDials", 16_000 if name == "Camera" else 20_000
    policy = importlib.import_module(f"{algorithm}_tf").train(
        user_task(name),
        run_dir=tmp_path,
        total_frames=frames,
        action_masks=masks,
        synchronous=True,
        transport="memory",
    )
    assert rl_core.evaluate(policy, greedy=True)["mean_return"] == 8


def test_an_export_names_each_leaf_and_converts_to_tensorflow_lite(tmp_path):
    small_run(tmp_path, env=user_task("Buttons"), recurrent=True, total_frames=20)
    serve = tf.saved_model.load(str(tmp_path / "export")).signatures["serving_default"]
    inputs = serve.structured_input_signature[1]
    leaves = {"observation_state", "Deep_1_low_bit", "lights", "phase"}
    taken = {f"prev_action_{part}" for part in ("low", "rest_0", "rest_1")}
    assert inputs.keys() == {"is_first", "reward", "state", *leaves, *taken}
    given = {name: np.ones((3, *spec.shape[1:]), spec.dtype.as_numpy_dtype) for name, spec in inputs.items()}
    expected = serve(**{name: tf.constant(array) for name, array in given.items()})
    model = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "export")).convert()
    converted = tf.lite.Interpreter(model_content=model).get_signature_runner()(**given)
    for name in ("logits_low", "logits_rest_0", "greedy_action_rest_1", "value"):
        np.testing.assert_allclose(converted[name], expected[name], atol=1e-5)


@pytest.mark.parametrize("name", ["MaskInInfo", "MaskMethod", "MaskInDict"])
def test_random_play_is_uniform_over_what_the_mask_allows(name):
    settings = small_settings(env=user_task(name), action_masks=name != "MaskInDict").environment
    assert sum(len(chunk) for chunk in random_play(settings, 0, 1, steps=50)) == 50
    spec = small_network(env=settings.env, action_masks=settings.action_masks)[1].spec
    leaves = [
        [[1, 0, 0, 1]] * 4000 if path == ("action_mask",) else np.zeros((4000, 4))
        for path, _ in spec.observation.leaves
    ]
    drawn = spec.random_actions(np.random.default_rng(0), spec.observation.pack(leaves))
    assert np.bincount(drawn) / 4000 == pytest.approx([0.5, 0, 0, 0.5], abs=0.03)


def test_a_masked_policy_asks_for_its_mask(tmp_path):
    small_run(tmp_path, env=user_task("MaskInInfo"), total_frames=20, **MASKS)
    with pytest.raises(rl_core.InputError, match="pass action_mask to act"):
        rl_core.load_export(tmp_path / "export").act(np.zeros(4))


@pytest.mark.parametrize(
    ("algorithm", "name", "values", "message"),
    [
        ("acer", "Mixed", {}, "mixes discrete and Box parts.*IMPALA and PPO take it"),
        ("acer", "Switches", {"env_kwargs": {"count": 11}}, "2,048 combinations.*IMPALA and PPO take it"),
        ("impala", "Levers", MASKS, "no discrete action to mask"),
        ("impala", "Signal", MASKS, "needs info.*or a method action_masks"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_before_anything_is_written(tmp_path, algorithm, name, values, message):
    with pytest.raises(rl_core.InputError, match=message):
        small_run(tmp_path / "run", algorithm, env=user_task(name), **values)
    assert not (tmp_path / "run").exists()

import contextlib
import io
import threading

import numpy as np
import pytest

from rl_core.errors import InputError
from rl_core.settings.bonus import SAMPLERS
from rl_core.storage.checkpoints import Checkpoints, Progress
from rnd_tf.learner import RndLearner
from tests.harness import (
    make_actor,
    read_lines,
    same_weights,
    small_network,
    small_run,
    task,
    transported_unrolls,
)


def learner_and_unrolls(count=1, env=None, **values):
    settings, network = small_network("rnd", env=env or task("Vector"), **values)
    actor = make_actor(settings, network)
    return RndLearner(network, settings), [actor.unroll(settings.acting.unroll_length) for _ in range(count)]


def spy(owner, name):
    calls, method = [], getattr(owner, name)
    setattr(owner, name, lambda *arguments: calls.append(arguments) or method(*arguments))
    return calls


@pytest.mark.parametrize("env", ["Vector", "Continuous"])
@pytest.mark.parametrize("recurrent", [False, True])
def test_with_unchanged_weights_every_ratio_is_one(env, recurrent):
    settings, network = small_network(
        "rnd",
        env=task(env),
        recurrent=recurrent,
        initializer="truncated_normal",
        learning_rate=0,
        clip_range=1e-4,
    )
    learner = RndLearner(network, settings)
    for unroll in transported_unrolls(settings, network, count=4):
        assert learner.update(unroll, 0)["clipped_share"] == 0


def test_the_predictor_sees_only_its_draws_of_the_newest_next_frames():
    values = {"network": "mlp", "bonus_network": "mlp", "epochs": 3, "predictor_share": 0.4}
    learner, [unroll] = learner_and_unrolls(env="breakout", **values)
    bonus = learner.exploration.bonus
    scored, trained = spy(bonus, "errors"), spy(bonus, "descend")
    learner.update(unroll, 0)
    [(frames,)] = scored
    np.testing.assert_array_equal(frames, unroll.steps.observation[1:, :, -1])
    assert [batch.shape for batch, _ in trained] == [(4, 84, 84)] * 6
    assert {frame.tobytes() for batch, _ in trained for frame in batch} <= {
        frame.tobytes() for row in frames for frame in row
    }
    assert int(learner.optimizer.steps) == int(bonus.optimizer.steps) == 6


def test_each_minibatch_gets_the_bonuses_that_a_lone_bonus_gives_its_environments():
    values = {"learning_rate": 0, "normalise_observations": "running"}
    (learner, unrolls), (twin, _) = learner_and_unrolls(count=3, **values), learner_and_unrolls(**values)
    lone, calls = twin.exploration.bonus, spy(learner, "compiled_targets")
    learner.warm_up(unrolls[0].steps.observation)
    lone.observe(unrolls[0].steps.observation)
    for unroll in unrolls[1:]:
        calls.clear()
        learner.update(unroll, 0)
        expected = lone.rewards(unroll.steps.observation[1:])
        assert [part.env_id.numpy().tolist() for part, _ in calls] == [[0, 1], [2, 3]]
        for part, bonuses in calls:
            np.testing.assert_array_equal(bonuses, expected[:, part.env_id])
    assert float(learner.network.body.encoder.moments.count) == 2 * 5 * 4


def test_the_statistics_see_the_warm_up_and_every_rollout(tmp_path):
    result = small_run(tmp_path, "rnd", env=task("Vector"), warm_up_steps=60)
    learner, _ = learner_and_unrolls()
    Checkpoints(tmp_path, print, learner=learner).resume()
    count = float(learner.exploration.bonus.encoder.moments.count)
    assert count == pytest.approx((60 + result.progress.updates * 5) * 4, abs=1e-3)


def test_updates_are_traced_once_and_never_change_the_target():
    learner, unrolls = learner_and_unrolls(count=3, sampler="per", buffer_rollouts=2)
    bonus = learner.exploration.bonus
    target, predictor = bonus.target.get_weights(), bonus.predictor.get_weights()
    with contextlib.closing(learner):
        for index, unroll in enumerate(unrolls):
            learner.update(unroll, index / 3)
    compiled = [learner.compiled_step, learner.compiled_targets, bonus.compiled_train, bonus.compiled_errors]
    assert [function.experimental_get_tracing_count() for function in compiled] == [1] * 4
    assert same_weights(target, bonus.target.get_weights())
    assert not same_weights(predictor, bonus.predictor.get_weights())


@pytest.mark.parametrize(
    "values", [{}, {"bonus": "simhash", "simhash_code": "learnt"}], ids=["rnd", "simhash"]
)
def test_labers_weights_multiply_each_frames_loss(values):
    learner, [unroll] = learner_and_unrolls(sampler="laber", predictor_learning_rate=0, **values)
    bonus = learner.exploration.bonus
    model, calls = getattr(bonus, "frame_model", bonus), []
    descend = model.descend
    model.descend = lambda frames, _, weights: calls.append((frames, weights)) or descend(frames, 0, weights)
    with contextlib.closing(learner):
        learner.update(unroll, 0)
    # One draw of two may take the same frame twice.
    frames, weights = max(calls, key=lambda call: np.ptp(call[1]))
    assert np.ptp(weights) > 0
    assert float(descend(frames, 0, 0 * weights)[1]) == 0
    if not values:
        assert float(descend(frames, 0, weights)[1]) == pytest.approx((weights * model.errors(frames)).mean())


@pytest.mark.parametrize("bonus", ["rnd", "noveld"])
def test_the_sampler_gets_the_room_of_each_frame(bonus):
    learner, [unroll] = learner_and_unrolls(env=task("Corridor"), sampler="rooms", bonus=bonus, epochs=1)
    added = spy(learner.exploration.sampler, "add")
    learner.update(unroll, 0)
    [(frames, _, rooms)] = added
    assert rooms.any() and np.array_equal(rooms, frames)  # In the corridor, each cell is a room.


def test_a_stop_ends_an_update_after_the_step_under_way():
    learner, [unroll] = learner_and_unrolls()
    learner.update(unroll, 0, is_stopping=lambda: True)
    assert int(learner.optimizer.steps) == 1


def test_a_fixed_batch_gets_the_same_bonus_after_a_resume(tmp_path):
    learner, (*unrolls, fixed) = learner_and_unrolls(count=4)
    for unroll in unrolls:
        learner.update(unroll, 0)
    Checkpoints(tmp_path, print, learner=learner).save(Progress())
    resumed, _ = learner_and_unrolls(seed=2)
    Checkpoints(tmp_path, print, learner=resumed).resume()
    frames = fixed.steps.observation[1:]
    for _ in range(2):
        first, second = (each.exploration.bonus for each in (learner, resumed))
        np.testing.assert_array_equal(first.rewards(frames), second.rewards(frames))
        first.train(frames), second.train(frames)


def test_plain_ppo_has_no_bonus_warm_up_or_buffer(tmp_path):
    output = io.StringIO()
    small_run(tmp_path, "rnd", output=output, env=task("Vector"), intrinsic_coefficient=0, sampler="per")
    assert "Warming up" not in output.getvalue() and "Buffer" not in output.getvalue()
    assert not {"bonus", "intrinsic_value", "predictor_loss"} & set(
        read_lines(tmp_path / "metrics.jsonl")[-1]
    )


def test_pure_exploration_ignores_the_reward():
    weights = []
    for scale in (1, 50):
        learner, [unroll] = learner_and_unrolls(extrinsic_coefficient=0, reward_scale=scale)
        learner.update(unroll, 0)
        weights.append(learner.network.get_weights())
    assert same_weights(*weights)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_run_logs_its_buffer_and_restores_it(tmp_path, sampler):
    values = {"env": task("Corridor"), "sampler": sampler, "buffer_rollouts": 3, "log_seconds": 0}
    small_run(tmp_path, "rnd", **values)
    line = read_lines(tmp_path / "metrics.jsonl")[-1]
    for kind in ("stored_age/", "drawn_age/"):
        assert sum(share for name, share in line.items() if name.startswith(kind)) == pytest.approx(1)
    assert line["stored_age_mean"] == 1 or (sampler == "per_v2" and line["stored_age_mean"] > 1)
    assert ("priority_median" in line) == (sampler in ("proportional", "per", "per_v2"))
    if sampler == "per_v2":
        output = io.StringIO()
        small_run(tmp_path, "rnd", output=output, total_frames=300, **values)
        assert "The buffer is restored" in output.getvalue() and "Warming up" not in output.getvalue()


def test_a_run_stopped_while_warming_up_starts_afresh(tmp_path):
    stop, output = threading.Event(), io.StringIO()
    stop.set()
    assert not small_run(tmp_path, "rnd", stop, env=task("Vector"), warm_up_steps=10**9).finished
    assert small_run(tmp_path, "rnd", output=output, env=task("Vector")).finished
    assert "Warming up on 10 random steps" in output.getvalue()


def test_a_batch_is_one_rollout_of_each_environment():
    settings, _ = small_network("rnd", env=task("Vector"), batch_size=56, num_actors=2, envs_per_actor=3)
    assert settings.acting.batch_size == 6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"minibatches": 5}, "there are 4"),
        ({"synchronous": False}, "Leave out --nosynchronous"),
        ({"extrinsic_coefficient": 0, "intrinsic_coefficient": 0}, "both 0"),
        ({"sampler": "rooms"}, "reports none"),
        ({"bonus_network": "conv"}, "--bonus_network=conv needs images"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_anything_is_written(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        small_run(tmp_path / "run", "rnd", env=task("Vector"), **values)
    assert not list(tmp_path.iterdir())


def test_the_entropy_cost_falls_geometrically_over_the_budget():
    values = {"entropy_cost": 0.8, "entropy_decay": 0.25, "value_cost": 0, "intrinsic_coefficient": 0}
    learner, (unroll,) = learner_and_unrolls(learning_rate=0, epochs=1, minibatches=1, **values)
    for spent, cost in [(0, 0.8), (0.5, 0.4), (1, 0.2)]:
        metrics = learner.update(unroll, spent)
        assert (metrics["policy_loss"] - metrics["loss"]) / metrics["entropy"] == pytest.approx(
            cost, rel=1e-4
        )

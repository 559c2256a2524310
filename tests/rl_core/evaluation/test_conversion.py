"""Exports for TensorFlow Lite and ONNX, through the real converters and runtimes."""

import os
import shutil
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from launchers import export
from rl_core import InputError
from rl_core.evaluation import conversion
from rl_core.evaluation.agreement import policy_difference, sample_observations
from rl_core.evaluation.conversion import export_converted
from rl_core.evaluation.description import read_description
from rl_core.evaluation.export import export_policy, serving_function
from rl_core.evaluation.formats import CONVERTED, ConversionError, require_saved_model
from tests.harness import as_policy, make_actor, small_network, small_run, snapshot, task, user_task

each_format = pytest.mark.parametrize("name", CONVERTED)


def run_export(folder, *flags):
    export.main([f"--run_dir={folder}", *flags], threading.Event())


def runtime(folder, name, seed=0):
    """Opens a converted export as the docs do."""
    if name == "tflite":
        from ai_edge_litert.interpreter import Interpreter

        return Interpreter(str(folder / "policy.tflite")).get_signature_runner()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"  # The exporter has set it.
    import onnxruntime

    onnxruntime.set_seed(seed)
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    assert {tensor.shape[0] for tensor in session.get_inputs()} == {"batch"}
    names = [output.name for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True))


def shaken(algorithm, **values):
    """Returns settings and a network whose heads are not so near zero that errors would hide."""
    settings, network = small_network(algorithm, **values)
    generator = np.random.default_rng(0)
    for weight in network.trainable_variables:
        weight.assign_add(generator.normal(scale=np.prod(weight.shape[:-1]) ** -0.5 / 2, size=weight.shape))
    return settings, network


def assert_each_format_agrees(folder, algorithm, **values):
    """Plays each model on its own state, and returns the SavedModel's last inputs and outputs."""
    settings, network = shaken(algorithm, **values)
    description = as_policy(settings, network).description
    export_policy(network, description, folder / "export")
    serve = tf.saved_model.load(str(folder / "export")).signatures["serving_default"]
    specs, steps = serve.structured_input_signature[1], make_actor(settings, network).unroll(12).steps
    for name in CONVERTED:
        export_converted(network, description, folder / name, name)
        model = runtime(folder / name, name)
        inputs = {key: np.zeros((4, *s.shape[1:]), s.dtype.as_numpy_dtype) for key, s in specs.items()}
        own_state = {}
        for observation, step_type, reward in zip(
            steps.observation, steps.step_type, steps.reward, strict=True
        ):
            leaves = network.spec.observation.unpack(observation)
            given = dict(zip(description["observation_inputs"], leaves, strict=True))
            given |= {"is_first": step_type == 0, "reward": reward}
            inputs |= {key: array.copy() for key, array in given.items() if key in specs}
            expected = {
                key: x.numpy() for key, x in serve(**tf.nest.map_structure(tf.constant, inputs)).items()
            }
            found = model(**inputs | own_state)
            if name == "onnx" and "state" in specs:
                found["state"] = found.pop("next_state")
            assert found.keys() == expected.keys()
            for key in [key for key in expected if not key.startswith("action")]:
                np.testing.assert_allclose(found[key], expected[key], atol=1e-5, rtol=1e-5)
                if key.startswith("logits"):
                    np.testing.assert_allclose(softmax(found[key], -1), softmax(expected[key], -1), atol=1e-5)
            if "state" in specs:
                own_state = {"state": found["state"]}
                inputs |= {f"prev_{key}": expected[key] for key in description["action_outputs"]}
                inputs["state"] = expected["state"]
    return inputs, expected


def test_a_masked_gru_on_a_dict_agrees_and_samples_from_its_policy(tmp_path):
    inputs, expected = assert_each_format_agrees(tmp_path, "rnd", env=user_task("MaskInDict"), recurrent=True)
    many, probabilities = (
        {key: x[:1].repeat(4000, 0) for key, x in inputs.items()},
        softmax(expected["logits"][0]),
    )
    assert (probabilities > 0).sum() == 2
    for name in CONVERTED:
        first, second = (runtime(tmp_path / name, name, seed)(**many)["action"] for seed in (1, 2))
        assert np.bincount(first, minlength=4) / 4000 == pytest.approx(probabilities, abs=0.04)
        assert (first != second).any()  # No seed is stored in the model.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "values"),
    [
        ("impala", {"env": user_task("Buttons"), "recurrent": True, "normalise_observations": "running"}),
        ("acer", {"env": user_task("Levers"), "recurrent": True}),
        ("impala", {"env": "pong", "network": "tiny", "popart": True}),
        ("impala", {"env": "pong", "network": "pooled"}),
        ("rnd", {"env": task("Vector"), "arms": 3}),
    ],
    ids=["nests", "continuous", "atari_with_popart", "pooled", "family"],
)
def test_each_format_agrees_with_the_saved_model(tmp_path, algorithm, values):
    assert_each_format_agrees(tmp_path, algorithm, **values)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("finished"), env=task("Vector"), total_frames=20).folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.mark.slow
@each_format
def test_the_command_writes_a_folder_and_replaces_only_its_own_files(folder, name, capfd, monkeypatch):
    path, other = folder / f"export_{name}", next(other for other in CONVERTED if other != name)
    model = path / f"policy.{name}"
    run_export(folder, f"--format={name}")
    output = capfd.readouterr()
    assert len(output.out.splitlines()) == 2 and str(path) in output.out and not output.err
    assert set(path.iterdir()) == {model, path / "preprocessing.json"}
    assert read_description(path) == read_description(folder / "export") | {"format": name}
    with pytest.raises(InputError, match=f"run its policy.{name} with"):
        require_saved_model(path, read_description(path))

    model.write_text("earlier")
    monkeypatch.setattr(conversion, "policy_difference", lambda *_: 2e-5)
    before = snapshot(folder)
    for flags, message in [
        ([f"--format={name}"], "by 2.0e-05.*pass a larger --tolerance"),
        ([f"--format={name}", f"--export_dir={folder / 'export'}"], "holds a SavedModel"),
        ([f"--format={other}", f"--export_dir={path}"], f"holds an export in the {name} format"),
        ([f"--export_dir={path}"], f"holds an export in the {name} format"),
    ]:
        with pytest.raises(InputError, match=message):
            run_export(folder, *flags)
    assert snapshot(folder) == before

    run_export(folder, f"--format={name}", "--tolerance=3e-5")
    assert runtime(path, name)(observation=np.zeros((5, 4), np.float32))["logits"].shape == (5, 3)
    model.symlink_to(model.rename(folder / "mine"))
    with pytest.raises(InputError, match="is a link"):
        run_export(folder, f"--format={name}")


def test_a_model_that_the_user_converted_is_not_taken_for_part_of_the_export(folder):
    (folder / "export" / "policy.tflite").write_text("mine")
    with pytest.raises(InputError, match=r"such as policy\.tflite"):
        run_export(folder)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("tflite", "ai_edge_litert", "ai-edge-litert"), ("onnx", "onnxruntime", "tf2onnx")],
)
def test_a_missing_extra_is_reported_before_the_run_is_read(tmp_path, monkeypatch, name, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"needs the {name} extra. Run: .*pip install .*{package}"):
        run_export(tmp_path / "nowhere", f"--format={name}")


@pytest.mark.slow
@each_format
def test_an_op_that_a_format_lacks_is_named(tmp_path, name, capfd):
    settings, network = small_network(env=task("Vector"), network="tests.user_torsos:with_rare_op")
    with pytest.raises(InputError, match=r"(lacks|cannot translate) BesselI0e\. .*--format=saved_model"):
        export_converted(network, as_policy(settings, network).description, tmp_path / "export", name)
    assert not list(tmp_path.iterdir()) and not capfd.readouterr().err


@pytest.fixture(scope="module")
def spoiled_difference():
    """Returns a function that checks a model of which one output has been changed."""
    settings, network = shaken("impala", env=user_task("Mixed"), recurrent=True)
    serve = serving_function(network)
    observations = sample_observations(as_policy(settings, network).description)

    def difference(key, change):
        def model(**inputs):
            outputs = {name: x.numpy() for name, x in serve(**inputs).items()}
            return outputs | {key: change(outputs[key])}

        return policy_difference(network, model, observations)

    return difference


def test_the_check_measures_in_probabilities_and_in_halves_of_the_range(spoiled_difference):
    assert spoiled_difference("logits_1", lambda x: x + 1) < 1e-6
    assert 1e-4 < spoiled_difference("logits_1", lambda x: x + np.float32([0, 1e-3])) < 2.6e-4
    assert 0.9e-4 < spoiled_difference("mean_0", lambda x: x + 1e-3) < 2.1e-4


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("logits_1", lambda x: x * np.nan),
        ("greedy_action_1", lambda x: 1 - x),
        ("action_1", lambda x: x + 2),
        ("action_0", lambda x: x - 11),
        ("state", lambda x: -x),
        ("value", lambda x: x[:, None]),
    ],
)
def test_the_check_names_a_wrong_output(spoiled_difference, key, change):
    with pytest.raises(ConversionError, match=f"its output {key} "):
        spoiled_difference(key, change)

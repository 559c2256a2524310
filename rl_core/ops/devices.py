"""Chooses and describes the devices that a run learns on."""

import contextlib
import ctypes.util
import importlib.util
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow.python.framework import config

from rl_core.errors import InputError, RunError
from rl_core.settings.training import RunSettings, TrainingSettings
from rl_core.stack import CUDA
from rl_core.system.imports import install_command
from rl_core.system.machine import are_gpus_withheld, nvidia_cards


class Devices(NamedTuple):
    """The kind and number of devices that share each batch."""

    kind: str
    """CPU or GPU."""
    size: int

    @property
    def names(self) -> list[str]:
        return [f"/{self.kind}:{index}" for index in range(self.size)]

    @property
    def gpus(self) -> int:
        return self.size if self.kind == "GPU" else 0

    def scope(self) -> contextlib.AbstractContextManager:
        """Returns a context that puts new variables on the devices, mirrored if there are several."""
        if self.size == 1:
            return tf.device(self.names[0])
        # Collective ops would clash between two networks of one process, and these gradients are small.
        return tf.distribute.MirroredStrategy(self.names, tf.distribute.ReductionToOneDevice()).scope()


def choose_devices(settings: RunSettings) -> Devices:
    """Returns the devices to learn on. Call it before the first op, which fixes TensorFlow's devices."""
    if settings.device == "cpu":
        hide_gpus()
    gpus = len(tf.config.get_visible_devices("GPU"))
    if settings.device == "cpu" and gpus:
        raise InputError("This program has used the GPU already. For the CPU, start a new one.")
    if settings.device == "gpu" and not gpus:
        raise InputError(f"--device=gpu, but {why_no_gpu() or 'this machine has none. Leave it out.'}")
    if gpus:
        if (count := settings.replicas or 1) > gpus:
            raise InputError(f"--replicas={count}, but only {gpus} GPUs are visible. Lower it.")
        return Devices("GPU", count)
    if (count := settings.replicas or 1) > 1:
        split_cpu(count)
        if len(tf.config.get_logical_device_configuration(_cpu()) or []) < count:
            raise InputError(f"This program has fixed its devices already. For {count}, start a new one.")
    return Devices("CPU", count)


def hide_gpus() -> None:
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")


def split_cpu(count: int) -> None:
    """Splits the CPU into logical devices. They are no faster, but they run the multi-GPU code path."""
    parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
    with contextlib.suppress(RuntimeError):
        tf.config.set_logical_device_configuration(_cpu(), parts)


def devices_of(network: keras.Model) -> list[str]:
    """Returns the names of the devices that hold the network's weights."""
    copies = network.distribute_strategy.experimental_local_results(network.trainable_variables[0])
    return [copy.device for copy in copies]


def describe_devices(network: keras.Model, settings: TrainingSettings) -> Iterator[str]:
    """Yields start-up lines on the devices in use, with any warnings."""
    names, model = devices_of(network), settings.model
    extras = ", with XLA" * bool(model.xla) + f", in {model.mixed_precision}" * (
        model.mixed_precision != "off"
    )
    if not is_on_gpu(network):
        yield f"Device: the CPU{f', as {len(names)} logical devices' if len(names) > 1 else ''}{extras}"
        if settings.run.device is None and (reason := why_no_gpu()):
            yield f"Warning: there is a GPU, but {reason}"
        return
    for index, details in enumerate(_gpu_details(network)):
        yield f"Device: GPU {index}, {details.get('device_name', 'of an unknown kind')}{extras}"
        capability = details.get("compute_capability", CUDA.oldest_card)
        version = f"TensorFlow {tf.__version__}"
        if not CUDA.oldest_card <= capability < CUDA.first_unusable:
            yield f"Warning: {version} does not support it. {CUDA.remedy}"
        elif capability >= CUDA.first_without_binaries:
            yield f"{version} compiles its kernels for this card at first use, which can take half an hour."
    if settings.run.replicas is None and (visible := len(tf.config.get_visible_devices("GPU"))) > 1:
        yield f"One of {visible} GPUs is in use. With --replicas={visible}, all of them share each batch."
    if settings.acting.synchronous and not settings.can_repeat_on_gpu:
        yield "XLA has no deterministic gradient for pooling, so pass --noxla if this run must repeat."


def is_on_gpu(network: keras.Model) -> bool:
    return "GPU" in devices_of(network)[0]


@contextlib.contextmanager
def deterministic_ops() -> Iterator[None]:
    """Makes a GPU add in a fixed order within the block, unless the user has chosen either way."""
    if "TF_DETERMINISTIC_OPS" in os.environ or config.is_op_determinism_enabled():
        yield
        return
    config.enable_op_determinism()
    try:
        yield
    except tf.errors.UnimplementedError as error:
        if "determinis" not in error.message.lower():
            raise
        raise RunError(
            "An op of this network has no deterministic GPU kernel. Set TF_DETERMINISTIC_OPS=0 to train "
            "without exact repeats."
        ) from error
    finally:
        config.disable_op_determinism()  # It forbids unseeded draws, such as an export's.


def gpu_names(network: keras.Model) -> list[str]:
    return [details.get("device_name", "GPU") for details in _gpu_details(network)]


def _gpu_details(network: keras.Model) -> list[dict[str, Any]]:
    count = sum("GPU" in name for name in devices_of(network))
    return [
        tf.config.experimental.get_device_details(gpu) for gpu in tf.config.get_visible_devices("GPU")[:count]
    ]


def _cpu() -> tf.config.PhysicalDevice:
    return tf.config.list_physical_devices("CPU")[0]


def why_no_gpu() -> str | None:
    """Returns why TensorFlow sees no GPU, with the remedy, or None if there is no NVIDIA card to use."""
    if not nvidia_cards() or are_gpus_withheld():
        return None
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES={visible} hides it. Unset that to use it."
    if importlib.util.find_spec("nvidia") is None and not ctypes.util.find_library("cudnn"):
        return f"TensorFlow cannot use it without the gpu extra. Run: {install_command('gpu')}"
    if not ctypes.util.find_library("cuda"):
        return "its driver's libcuda is missing. Install the driver, or start the container with --gpus."
    return f"TensorFlow could not open it with {CUDA.libraries}. TF_CPP_MIN_LOG_LEVEL=0 shows why."

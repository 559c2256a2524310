"""Refuses settings that this machine could never hold. It needs neither TensorFlow nor the environment."""

from rl_core.errors import InputError
from rl_core.machine import allotted_memory
from rl_core.settings.training import TrainingSettings

# A short run never fills its buffers, so some excess earns only a warning at start-up.
_MOST_TIMES_MEMORY = 10


def require_within_memory(settings: TrainingSettings) -> None:
    memory = allotted_memory()
    for flags, needed in settings.memory_floors().items():
        if needed > _MOST_TIMES_MEMORY * memory:
            raise InputError(
                f"{flags} would take at least {needed / 10**9:,.0f} GB, and this process may use "
                f"{memory / 1e9:.1f} GB. Choose a smaller size."
            )

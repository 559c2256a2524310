import pytest
from hypothesis import settings

from rl_core.system.machine import configure_tensorflow, prepare_libraries
from tests.processes import starter

prepare_libraries()
configure_tensorflow(op_threads=1, callers=3)

from rl_core.ops.devices import hide_gpus, split_cpu  # noqa: E402

hide_gpus()
split_cpu(2)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def start(tmp_path_factory):
    """Starts a command in the background."""
    with starter(tmp_path_factory.mktemp("logs")) as start:
        yield start

import pytest
from hypothesis import settings

from rl_core.system.machine import configure_tensorflow, prepare_libraries
from tests.processes import starter
from tests.stacks import HAS_REVERB, TRANSPORTS

prepare_libraries()
configure_tensorflow(op_threads=1, callers=3)

from rl_core.ops.devices import hide_gpus, split_cpu  # noqa: E402

hide_gpus()
split_cpu(2)

if not HAS_REVERB:
    collect_ignore = ["rl_core/acting/test_remote.py", "rl_core/adapters", "rl_core/transport/reverb"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def start(tmp_path_factory):
    """Starts a command in the background."""
    with starter(tmp_path_factory.mktemp("logs")) as start:
        yield start


@pytest.fixture(params=TRANSPORTS)
def back_end(request):
    """Each value of --transport."""
    return request.param

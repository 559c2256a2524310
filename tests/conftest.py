from hypothesis import settings

from rl_core.runtime import configure_tensorflow, prepare_libraries

prepare_libraries()
configure_tensorflow(op_threads=1, callers=3)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

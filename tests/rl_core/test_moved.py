import importlib

import pytest

from rl_core.moved import MOVED
from tests.stacks import skipped_if_not_installed


@pytest.mark.parametrize("old", [name for name, homes in MOVED.items() if homes])
def test_an_old_path_gives_the_objects_of_the_new_one(old):
    for home in MOVED[old]:
        with skipped_if_not_installed():
            new = importlib.import_module(f"rl_core.{home}")
        defined = {name: x for name, x in vars(new).items() if getattr(x, "__module__", "") == new.__name__}
        public = {name: value for name, value in defined.items() if not name.startswith("_")}
        assert public and public.items() <= vars(importlib.import_module(old)).items()


def test_a_renamed_function_keeps_its_old_name():
    from rl_core.figures import combine_figures

    assert combine_figures([{"a": 1, "b_max": 1}, {"a": 2, "b_max": 5}]) == {"a": 1.5, "b_max": 5}


def test_a_module_that_never_was_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("rl_core.run.nothing")

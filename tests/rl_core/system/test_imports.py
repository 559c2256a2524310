from rl_core.system.imports import install_command


def test_a_missing_extra_gives_its_command():
    assert install_command("mujoco").endswith("-m pip install imageio mujoco==3.3.7")
    assert install_command("ray").endswith("install 'ray>=2.49'")

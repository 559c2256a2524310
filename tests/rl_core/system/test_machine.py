import pytest

from rl_core.system import machine


@pytest.mark.parametrize(
    ("own", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 6),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/slurm/job/step", {"slurm/job/cpu.max": "200000 100000", "slurm/job/step/cpu.max": "max 1"}, 2),
        (
            "4:cpu,cpuacct:/pod",
            {"cpu/pod/cpu.cfs_quota_us": "50000", "cpu/pod/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("4:cpu,cpuacct:/pod", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 6),
    ],
)
def test_the_cpus_follow_the_affinity_and_the_quota(tmp_path, monkeypatch, own, files, cpus):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "usable_cores", lambda: list(range(6)))
    assert machine.allotted_cpus() == cpus

import os

import pytest

from repomine.runtime import machine

GIB = 2**30
UNLIMITED = 9223372036854771712
V2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"


def v1(top="/"):
    return (
        f"31 23 0:27 {top} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        f"32 23 0:28 {top} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        f"33 23 0:29 {top} /sys/fs/cgroup/memory rw master:9 - cgroup cgroup rw,memory\n"
        "34 23 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"
    )


MACHINES = {
    "no cgroups": ("", "", {}, (16, 64)),
    "no limits": ("0::/a", V2, {"a/cpu.max": "max 100000", "a/memory.max": "max"}, (16, 64)),
    "limits above the machine": ("0::/", V2, {"cpu.max": "9900000 100000", "memory.max": 99 * GIB}, (16, 64)),
    "docker": ("0::/", V2, {"cpu.max": "250000 100000", "memory.max": 2 * GIB}, (3, 2)),
    "part of a core": ("0::/", V2, {"cpu.max": "1000 100000"}, (1, 64)),
    "systemd throttles": ("0::/a", V2, {"a/memory.high": 3 * GIB, "a/memory.max": 4 * GIB}, (16, 3)),
    "slurm": (
        "0::/slurm/job_7/step_0/task_0",
        V2,
        {
            "slurm/job_7/memory.max": 8 * GIB,
            "slurm/job_7/step_0/memory.max": 9 * GIB,
            "slurm/job_7/step_0/task_0/memory.max": "max",
            "slurm/job_8/memory.max": GIB,
        },
        (16, 8),
    ),
    "kubernetes": (
        "0::/kubepods/pod1/cri:containerd:ab",
        V2,
        {"kubepods/pod1/cpu.max": "200000 50000", "kubepods/pod1/cri:containerd:ab/memory.max": GIB},
        (4, 1),
    ),
    "outside the namespace": ("0::/../other", V2, {"memory.max": GIB}, (16, 64)),
    "escaped mount": (
        "0::/a\\x2db/c",
        "30 23 0:26 /a\\134x2db /sys/fs/cgroup/my\\040groups rw - cgroup2 none rw",
        {"my groups/c/memory.max": 5 * GIB},
        (16, 5),
    ),
    "slurm, version 1": (
        "5:cpuset:/other\n4:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm\n0::/",
        v1(),
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/slurm/job_7/memory.limit_in_bytes": 6 * GIB,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": UNLIMITED,
            "cpu,cpuacct/slurm/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/slurm/cpu.cfs_period_us": 100000,
        },
        (16, 6),
    ),
    "docker, version 1, under a hidden limit": (
        "4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab",
        v1("/docker/ab"),
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.stat": f"cache 0\nhierarchical_memory_limit {7 * GIB}",
            "cpu,cpuacct/cpu.cfs_quota_us": 200000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
        (2, 7),
    ),
    "another group's mount": ("4:memory:/a", v1("/ab"), {"memory/memory.limit_in_bytes": GIB}, (16, 64)),
}
"""Each has the process's groups, the mounts, the groups' files, and the cores and GiB that follow."""


@pytest.mark.parametrize("name", MACHINES)
def test_the_least_limit_counts(name, tmp_path, monkeypatch):
    groups, mounts, limits, expected = MACHINES[name]
    files = {f"sys/fs/cgroup/{path}": value for path, value in limits.items()}
    if groups:
        mounts = f"23 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mounts}"
        files |= {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}
    for path, value in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{value}\n")
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 64 * GIB // 4096, "SC_PAGE_SIZE": 4096}.get)
    assert (machine.cores(), machine.memory() / GIB) == expected

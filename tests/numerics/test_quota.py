import os

import pytest

from cavity.numerics import quota


def mounted(folder, line, files):
    for name, text in (files | {"groups": line}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return folder / "groups", folder


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("3:cpu,cpuacct:/a", {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_cores_follow_the_tightest_quota(tmp_path, monkeypatch, line, files, cores):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert quota.cores(*mounted(tmp_path, line, files)) == cores


@pytest.mark.parametrize(
    ("line", "files", "left"),
    [
        ("0::/a", {"a/memory.max": "max", "a/memory.stat": "anon 1", "memory.max": "9", "memory.stat": "anon 2"}, 7),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9", "memory/memory.stat": "cache 5\ntotal_rss 3"}, 6),
        ("0::/", {}, float("inf")),
    ],
)
def test_memory_counts_what_the_whole_group_holds(tmp_path, line, files, left):
    assert quota.memory_left(*mounted(tmp_path, line, files)) == left

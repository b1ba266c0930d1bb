"""The folders of host/ stand in one order, and the build holds them to it."""

import graphlib
import json
import re
import shlex
import subprocess

import pytest

from tests.end_to_end.program import BUILD, ROOT

HOST = ROOT / "host"


def test_no_folders_include_each_other():
    """The build cannot see a cycle within a layer, or an include that climbs with `..`."""
    used = {}
    for file in HOST.rglob("*.[ch]pp"):
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.M):
            assert ".." not in name, file
            assert (HOST / name).exists(), file
            used.setdefault(file.parent, set()).update({(HOST / name).parent} - {file.parent})
    assert len(used) > 12
    graphlib.TopologicalSorter(used).prepare()


@pytest.mark.parametrize(
    ("layer", "header", "builds"),
    [
        ("train", "data/scaling.hpp", True),
        ("data", "train/timeline.hpp", False),
        ("train", "store/run_folder.hpp", False),
        ("base", "trainhost/session.hpp", False),
        ("commands", "cli/arguments.hpp", False),
    ],
)
def test_a_layer_sees_only_those_below_it(tmp_path, layer, header, builds):
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entry = next(each for each in entries if f"/trainhost_{layer}.dir/" in each["output"])
    words = shlex.split(entry["command"])
    (tmp_path / "probe.cpp").write_text(f'#include "{header}"\n')
    command = [*words[: words.index("-o")], "-M", tmp_path / "probe.cpp"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode == 0) == builds, done.stderr
    assert builds or header in done.stderr

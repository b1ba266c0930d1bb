"""tools/portability.py refuses what builds here and would not on a Mac."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.end_to_end.program import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the build shows it")

START = """#include <algorithm>
#include <cstdint>
#include <vector>
int64_t least(int64_t count, const std::vector<int>& all) {
"""


def check(folder, body):
    """The tool's run on a source that this system's compiler takes."""
    source = folder / "source.cpp"
    source.write_text(f"{START}{body}\n}}\n")
    command = ["c++", "-std=c++20", "-o", "source.o", "-c", str(source)]
    subprocess.run(command, cwd=folder, check=True)
    entry = {"directory": str(folder), "command": shlex.join(command), "file": str(source)}
    (folder / "compile_commands.json").write_text(json.dumps([entry]))
    return subprocess.run(
        [sys.executable, ROOT / "tools/portability.py", folder],
        env=os.environ | {"XDG_CACHE_HOME": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return std::min(count, std::ssize(all));", "no matching function for call to 'min'"),
        ("return std::__lg(count) + all[0];", "no member named '__lg'"),
    ],
)
def test_a_source_that_passed_fails_once_it_is_not_portable(tmp_path, body, error):
    sound = check(tmp_path, "return std::min<int64_t>(count, std::ssize(all));")
    assert sound.returncode == 0, sound.stdout + sound.stderr
    done = check(tmp_path, body)
    assert done.returncode == 1
    assert "source.cpp:5:" in done.stdout
    assert error in done.stdout
    assert len(list(tmp_path.glob("trainhost-dev/portability-passed/*"))) == 1

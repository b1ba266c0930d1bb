"""The dev script on a machine without any conda."""

import functools
import http.server
import shutil
import subprocess
import threading

from tests.end_to_end.program import ROOT


def test_a_micromamba_with_the_wrong_checksum_is_never_run(tmp_path):
    release = tmp_path / "server/2.9.0-0"
    release.mkdir(parents=True)
    for platform in ("linux-64", "linux-aarch64", "osx-arm64"):
        (release / f"micromamba-{platform}").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
        (release / f"micromamba-{platform}.sha256").write_text("0" * 64)
    (tmp_path / "bin").mkdir()
    tools = "bash cat chmod curl cut dirname mkdir mv rm sha256sum shasum uname wget"
    for tool in tools.split():
        if found := shutil.which(tool):
            (tmp_path / "bin" / tool).symlink_to(found)
    for file in [ROOT / "dev", *ROOT.glob("environment*.yml")]:
        shutil.copy(file, tmp_path)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=release.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "PATH": str(tmp_path / "bin"),
            "TRAINHOST_MICROMAMBA_RELEASES": f"http://127.0.0.1:{server.server_port}",
        }
        done = subprocess.run(
            [tmp_path / "dev", "build"],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        server.shutdown()
    assert done.returncode == 1
    assert "checksum" in done.stderr
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / ".dev/micromamba").exists()

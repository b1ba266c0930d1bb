"""Two hosts, as network namespaces joined by a virtual cable. It needs root and iproute2."""

import os
import signal
import subprocess

import pytest

from tests.end_to_end.program import BINARY, Program, Run, training
from tests.end_to_end.ranks import MPIRUN, await_checkpoint, await_end, processes_of
from tests.end_to_end.test_ranks import UNEVEN, assert_alike
from tests.end_to_end.test_resume import assert_same_run

HOSTS = {f"trainhost{os.getpid()}{end}": f"192.0.2.{i}" for i, end in enumerate("ab", 1)}
FIRST, SECOND = HOSTS


def ip(words):
    return subprocess.check_output(["ip", *words.split()], text=True)


@pytest.fixture
def mpirun(tmp_path):
    """The words that start one rank on each. Nothing outside the two can be reached from them."""
    shell = tmp_path / "enter"
    shell.write_text(
        "#!/bin/sh\nhost=$1\nshift\n"
        'exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"\n'
    )
    shell.chmod(0o755)
    try:
        for host in HOSTS:
            ip(f"netns add {host}")
        ip(f"link add cable netns {FIRST} type veth peer cable netns {SECOND}")
        for host, address in HOSTS.items():
            ip(f"-n {host} address add {address}/24 dev cable")
            ip(f"-n {host} link set cable up")
            ip(f"-n {host} link set lo up")
        enter = ["ip", "netns", "exec", FIRST, "unshare", "--uts", "sh", "-c"]
        enter += [f'hostname {FIRST}; exec "$@"', "sh"]
        options = ["--host", ",".join(HOSTS), "--prtemca", "plm_ssh_agent", shell]
        yield [*enter, *MPIRUN, *options, "--mca", "btl", "tcp,self", "-n", "2", BINARY]
    finally:
        for host in HOSTS:
            subprocess.run(["ip", "netns", "delete", host], check=False)


def start(mpirun, words):
    return subprocess.Popen(
        [*mpirun, *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def finish(mpirun, words, folder):
    done = subprocess.run(
        [*mpirun, *words], capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "2, of which 1 on this machine" in done.stdout
    return Run(0, done.stdout, done.stderr, folder)


def test_they_train_as_one_process_does(tmp_path, mpirun):
    trainhost = Program(tmp_path)
    assert_alike(finish(mpirun, *trainhost.arguments(UNEVEN)), trainhost.train(UNEVEN))


@pytest.mark.parametrize("mishap", ["kill", "unplug"])
def test_a_lost_host_ends_the_job_and_it_resumes(tmp_path, mpirun, mishap):
    trainhost = Program(tmp_path)
    keys = UNEVEN | training(training_epochs=1000, early_stopping=False, learning_rate=0.001)
    words, folder = trainhost.arguments(keys | training(checkpoint_interval="20ms", rank_timeout=5))
    with start(mpirun, words) as job:
        await_checkpoint(job, folder)
        second = processes_of(folder)[1]
        assert ip(f"netns identify {second}").strip() == SECOND
        if mishap == "kill":
            os.kill(second, signal.SIGKILL)
        else:
            ip(f"-n {SECOND} link set cable down")
        await_end(folder)
        ip(f"-n {SECOND} link set cable up")
        err = job.communicate(timeout=120)[1]
    assert job.returncode != 0
    assert "rank" in err
    assert not (folder / "summary.json").exists()
    resumed = finish(mpirun, [*words, "--resume"], folder)
    assert_same_run(resumed, finish(mpirun, *trainhost.arguments(keys)))

"""Throughput, the profile, TensorBoard's files and MLflow's API."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.flop_counter import FlopCounterMode

from tests.end_to_end.program import SMALL, logging, training
from tests.end_to_end.test_resume import STATEFUL
from tests.oracle.torch_model import build, zoo_layers

TRACKED = logging(track_performance_metrics=True)
RATE = "performance.throughput.{}.{}_per_sec"


def test_rates_count_real_samples_over_training_time_alone(trainhost):
    # Batches of 100, 100 and 40, and a pause at every validation that no rate may see.
    keys = SMALL | TRACKED | training(batch_size=100, stop_command="sleep 0.05")
    run = trainhost.train(keys)
    first, *later = run.metrics
    for scope in ("device", "global"):
        batches, samples, mb = (RATE.format(scope, unit) for unit in ("batches", "samples", "mb"))
        assert first[samples] / first[batches] == pytest.approx(40)  # two were warm-up
        for record in later:
            assert record[samples] == pytest.approx(240 / record["train_seconds"])
            assert record[batches] == pytest.approx(3 / record["train_seconds"])
            assert record[mb] == pytest.approx(record[samples] * 2 * 32 * 4 / 1e6)
        assert run.summary[samples] / run.summary[batches] == pytest.approx(520 / 7)
    for record in later:
        assert 0 < record["performance.data_wait_share"] < 1
        assert 0 < record["performance.peak_memory_bytes"] <= run.summary["memory"]["peak_bytes"]
    trained = sum(record["train_seconds"] for record in later)
    assert trained + 0.1 <= later[-1]["time"] - first["time"]
    assert not [key for key in trainhost.train(SMALL).metrics[0] if key.startswith("performance")]


def test_rates_count_every_batch_of_an_update_and_are_null_during_warm_up(trainhost):
    keys = SMALL | TRACKED | training(batch_size=100, gradient_accumulation_steps=3)
    rates = [(r[RATE.format("device", "batches")], r) for r in trainhost.train(keys).metrics]
    assert [rate for rate, _ in rates[:2]] == [None, None]
    assert rates[2][0] == pytest.approx(3 / rates[2][1]["train_seconds"])


@pytest.mark.parametrize("frozen", [0, 2])
def test_flops_are_those_that_pytorch_counts(trainhost, frozen):
    keys = SMALL | TRACKED | training(model_name="CLS_4k_NPU", freeze=["0-1"] if frozen else [])
    summary = trainhost.train(keys).summary
    model = build(zoo_layers("CLS_4k_NPU"), [2, 32], 4)
    model[:frozen].requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        model(torch.ones(2, 2, 32)).sum().backward()
    found = summary["performance.flops_per_sec"] / summary[RATE.format("global", "samples")]
    assert found == pytest.approx(counter.get_total_flops() / 2)


@pytest.mark.parametrize("backend", ["native", "eager", "aot_eager"])
def test_a_profile_has_phases_layers_and_a_trace_and_changes_no_result(trainhost, backend):
    keys = SMALL | training(compile_backend=backend)
    run, plain = trainhost.train(keys, "--profile"), trainhost.train(keys)
    assert run.weights_file.read_bytes() == plain.weights_file.read_bytes()
    assert run.summary["test"] == plain.summary["test"]
    assert plain.summary["profile"] is None

    phases = {phase["name"]: phase for phase in run.summary["profile"]["phases"]}
    assert [phases[name]["count"] for name in ("train", "validate", "test")] == [12, 3, 1]
    assert all(phase["seconds"] > 0 for phase in phases.values())
    layers = run.summary["profile"]["layers"]
    assert len(layers) == len(build(zoo_layers("CLS_4k_NPU"), [2, 32], 4)) + 1
    for layer in layers:
        if layer["op"] in ("conv1d", "linear"):
            assert layer["forward_seconds"] > 0 < layer["backward_seconds"]
            assert f"{layer['name']} {layer['op']}" in run.out

    events = json.loads((run.folder / "trace.json").read_text())["traceEvents"]
    trains = [event for event in events if event["name"] == "train"]
    steps = [event for event in events if event["name"] == "step"]
    assert len(steps) == 12
    for step in steps:
        assert any(t["ts"] <= step["ts"] <= t["ts"] + t["dur"] - step["dur"] for t in trains)


def expected_curves(run):
    curves = {}
    for record in run.metrics:
        name = "step/train_loss" if record["record"] == "step" else "train_loss"
        curves.setdefault(name, []).append((record["global_step"], record["train_loss"]))
        if record["validation"]:
            point = record["global_step"], record["validation"]["accuracy"]
            curves.setdefault("validation/accuracy", []).append(point)
    return curves | {"test/f1": [(run.summary["best_step"], run.summary["test"]["f1"])]}


def test_tensorboard_reads_each_record_once_even_after_a_kill(trainhost):
    run = trainhost.interrupt(STATEFUL | TRACKED, 10)
    trainhost.arm(20, "KILL")
    trainhost.resume(run, code=-9)
    watching = EventAccumulator(str(run.folder)).Reload()
    assert watching.Scalars("train_loss")[-1].step == 15
    trainhost.resume(run)
    for reader in (EventAccumulator(str(run.folder)).Reload(), watching.Reload()):
        for name, points in expected_curves(run).items():
            assert [event.step for event in reader.Scalars(name)] == [step for step, _ in points]
            assert [event.value for event in reader.Scalars(name)] == pytest.approx(
                [v for _, v in points]
            )
        assert reader.Scalars(RATE.format("global", "samples"))
        assert reader.Scalars("train_loss")[-1].wall_time == run.metrics[-1]["time"]


class Mlflow(BaseHTTPRequestHandler):
    """The part of the REST API that trainhost uses; `./dev verify watching` has the real one."""

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        if self.server.failures > 0:
            self.server.failures -= 1
            self.answer(503, {"message": "starting"})
        else:
            self.answer(404, {"error_code": "RESOURCE_DOES_NOT_EXIST"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path.removeprefix("/api/2.0/mlflow/"), body))
        self.server.authorization = self.headers["Authorization"]
        # A resumed run's records pile up until it has trained, so that they fill a batch.
        while body.get("status") == "RUNNING" and "test of" not in self.server.log.read_text():
            time.sleep(0.01)
        self.answer(200, {"experiment_id": "7", "run": {"info": {"run_id": "r1"}}})

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mlflow) as server:
        server.calls, server.failures = [], 0
        server.uri = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def sent_curve(server, name):
    metrics = [metric for _, body in server.calls for metric in body.get("metrics", [])]
    return [(metric["step"], metric["value"]) for metric in metrics if metric["key"] == name]


def test_mlflow_gets_one_run_with_each_record_once_across_a_resume(trainhost, server):
    keys = STATEFUL | training(training_epochs=100) | logging(mlflow_timeout=60)
    environment = {"MLFLOW_TRACKING_URI": server.uri, "MLFLOW_TRACKING_TOKEN": "s3cret"}
    run = trainhost.interrupt(keys, 20, **environment, MLFLOW_EXPERIMENT_NAME="fans & pumps")
    server.log = run.folder / "run.log"
    assert trainhost.resume(run, **environment).warnings == []
    for name, points in expected_curves(run).items():
        assert sent_curve(server, name) == points
    assert server.calls[0] == ("experiments/create", {"name": "fans & pumps"})
    assert [path for path, _ in server.calls].count("runs/create") == 1
    statuses = [body["status"] for path, body in server.calls if path == "runs/update"]
    assert statuses == ["KILLED", "RUNNING", "FINISHED"]
    assert max(len(body.get("metrics", [])) for _, body in server.calls) in range(900, 1001)
    assert {"key": "training.optimizer", "value": "adam"} in server.calls[2][1]["params"]
    assert server.authorization == "Bearer s3cret"
    assert not any(b"s3cret" in file.read_bytes() for file in run.folder.iterdir())


def test_a_server_that_comes_back_gets_what_it_missed(trainhost, server):
    server.failures = 6  # a request and its retries
    # The run waits at its first validation until the server has refused once.
    log = trainhost.folder / "run1/run.log"
    wait = f"until grep -q 'takes no records' {log}; do sleep 0.01; done"
    keys = SMALL | logging(mlflow_tracking_uri=server.uri, mlflow_timeout=60)
    run = trainhost.train(keys | training(stop_command=wait))
    assert "it answers 503, starting" in run.err
    assert sent_curve(server, "train_loss") == expected_curves(run)["train_loss"]


@pytest.mark.parametrize("listens", [False, True])
def test_a_dead_or_silent_server_neither_stalls_nor_fails_the_run(trainhost, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        uri = f"http://me:s3cret@127.0.0.1:{port.getsockname()[1]}"
        run = trainhost.train(SMALL | logging(mlflow_timeout=0.1), MLFLOW_TRACKING_URI=uri)
    assert run.summary["status"] == "completed"
    assert "has only the first 0 records" in run.err
    assert ("too slow" in run.err) == listens
    assert "s3cret" not in run.err
    assert "a password here" in trainhost.train(logging(mlflow_tracking_uri=uri), code=2).err

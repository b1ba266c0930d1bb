"""A run on a real MLflow server, read back with MLflow's own client."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request

import pytest

from tests.end_to_end.program import ROOT, logging, training
from tests.end_to_end.test_resume import STATEFUL
from tests.end_to_end.test_tracking import RATE, TRACKED, expected_curves

TOOLS = ROOT / ".dev/mlflow/bin"
ENVIRONMENT = {"PATH": f"{TOOLS}:/usr/bin:/bin", "MLFLOW_DISABLE_TELEMETRY": "true"}
READ_BACK = """
import json, sys
from mlflow import MlflowClient
client = MlflowClient(sys.argv[1])
(run,) = client.search_runs([client.get_experiment_by_name(sys.argv[2]).experiment_id])
histories = {key: client.get_metric_history(run.info.run_id, key) for key in run.data.metrics}
curves = {key: sorted([m.step, m.value] for m in history) for key, history in histories.items()}
print(json.dumps([run.info.status, run.info.run_name, run.data.params, curves]))
"""


@pytest.fixture
def uri(tmp_path):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        number = port.getsockname()[1]
    words = [TOOLS / "mlflow", "server", "--host", "127.0.0.1", "--port", str(number)]
    words += ["--workers", "1", "--backend-store-uri", f"sqlite:///{tmp_path}/mlflow.db"]
    environment = ENVIRONMENT | {
        "HOME": str(tmp_path),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(words, cwd=tmp_path, env=environment, start_new_session=True) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                try:
                    opener.open(f"http://127.0.0.1:{number}/health").close()
                    break
                except OSError:
                    time.sleep(0.2)
            yield f"http://127.0.0.1:{number}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_the_server_shows_a_resumed_run_once(trainhost, uri):
    name = "fans & <pumps>"
    keys = STATEFUL | TRACKED | training(training_epochs=40)
    keys |= logging(mlflow_tracking_uri=uri, mlflow_experiment=name, mlflow_timeout=60)
    run = trainhost.interrupt(keys, 100)
    assert "MLflow" not in run.err
    assert "keeps the run's earlier parameters" in trainhost.resume(run, training(lr_gamma=0.8)).err
    answer = subprocess.check_output(
        [TOOLS / "python", "-c", READ_BACK, uri, name], env=ENVIRONMENT
    )
    status, run_name, parameters, curves = json.loads(answer.splitlines()[-1])
    assert (status, run_name) == ("FINISHED", run.folder.name)
    assert parameters["training.learning_rate"] == "0.05"
    for key, points in expected_curves(run).items():
        assert curves[key] == [list(point) for point in points]
    assert curves[RATE.format("device", "mb")]

"""What MLflow's own client does with its variables, and with a server that falters."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.end_to_end.program import SMALL, logging

KEYS = SMALL | logging(mlflow_timeout=60)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        text = self.rfile.read(int(self.headers["Content-Length"] or 0))
        endpoint = self.path.partition("/mlflow/")[2].partition("?")[0]
        status, answer = 200, {"run": {"info": {"run_id": "r1"}}}
        answer["experiment"] = {"experiment_id": "7", "lifecycle_stage": self.server.stage}
        self.server.authorizations.add(self.headers["Authorization"])
        if self.path.startswith("/old"):
            status = 308
        elif endpoint == "runs/update" and self.server.refusals:
            status = self.server.refusals.pop(0)
        else:
            self.server.calls.append((endpoint, json.loads(text or "{}")))
        self.send_response(status)
        self.send_header("Location", self.path.removeprefix("/old"))
        self.send_header("Content-Length", len(json.dumps(answer)))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        if context:
            own.socket = context.wrap_socket(own.socket, server_side=True)
        own.calls, own.refusals, own.authorizations, own.stage = [], [], set(), "active"
        own.uri = f"http{'s' if context else ''}://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield own
        own.shutdown()


@pytest.fixture
def server():
    with serving() as own:
        yield own


def is_finished(server):
    return any(body.get("status") == "FINISHED" for _, body in server.calls)


def test_a_busy_server_is_asked_again_at_the_end_of_a_run(trainhost, server):
    server.refusals = [408, 429, 502]
    assert "MLflow" not in trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri).err
    assert is_finished(server)


def test_a_permanent_redirect_is_followed_with_its_body(trainhost, server):
    trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri + "/old")
    assert is_finished(server)


def test_the_experiments_and_the_runs_ids_are_honoured(trainhost, server):
    trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri, MLFLOW_EXPERIMENT_ID="42")
    assert (server.calls[0][0], server.calls[0][1]["experiment_id"]) == ("runs/create", "42")
    server.calls.clear()
    trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri, MLFLOW_RUN_ID="theirs")
    assert {body["run_id"] for _, body in server.calls} == {"theirs"}


def test_a_deleted_experiment_is_named(trainhost, server):
    server.stage = "deleted"
    run = trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri, MLFLOW_EXPERIMENT_NAME="fans")
    assert 'its experiment "fans" is deleted' in run.err


def test_an_empty_user_name_does_not_hide_the_token(trainhost, server):
    variables = {"MLFLOW_TRACKING_USERNAME": "", "MLFLOW_TRACKING_TOKEN": "FAKE"}
    trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri, **variables)
    assert server.authorizations == {"Bearer FAKE"}


@pytest.mark.parametrize("own", ["/mine", None])
def test_the_token_does_not_go_to_a_server_that_only_a_file_names(trainhost, server, own):
    variables = {"MLFLOW_TRACKING_TOKEN": "FAKE"} | (
        {"MLFLOW_TRACKING_URI": server.uri + own} if own else {}
    )
    keys = KEYS | {"training.model_name": "mlp"} | logging(mlflow_tracking_uri=server.uri)
    assert "credentials are not sent" in trainhost.train_short(keys, **variables).err
    assert (server.authorizations, is_finished(server)) == ({None}, True)


def test_the_tls_variables_are_honoured(trainhost):
    pem = trainhost.folder / "both.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"]
    pem.write_bytes(subprocess.run(request, capture_output=True, check=True).stdout)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    context.load_verify_locations(pem)
    context.verify_mode = ssl.CERT_REQUIRED
    client = {"MLFLOW_TRACKING_CLIENT_CERT_PATH": str(pem)}
    for variables, arrives in (
        (client, False),
        ({"MLFLOW_TRACKING_INSECURE_TLS": "true"}, False),
        (client | {"MLFLOW_TRACKING_INSECURE_TLS": "true"}, True),
        (client | {"MLFLOW_TRACKING_SERVER_CERT_PATH": str(pem)}, True),
    ):
        with serving(context) as server:
            trainhost.train(KEYS, MLFLOW_TRACKING_URI=server.uri, **variables)
            assert is_finished(server) == arrives, variables

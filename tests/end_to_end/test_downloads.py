"""Data from a URL, against a server of the test's own."""

import fcntl
import gzip
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.end_to_end.made_up import MLP, tone, write_recordings
from tests.end_to_end.program import training

ONCE = MLP | training(training_epochs=1)


def rows(count):
    return ("a,b,y\n" + "".join(f"{i % 7}.5,{i % 3},{i % 2}\n" for i in range(count))).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """Gives the server's answers in turn, and its last one ever after."""
        self.server.requests.append(self)
        answers = self.server.answers
        status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
        if "ETag" in headers and headers["ETag"] == self.headers["If-None-Match"]:
            status, body = 304, b""
        self.server.statuses.append(status)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.requests, own.statuses = [], []
        own.address = f"127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield own
        own.shutdown()


def fetch(trainhost, server, path="t.csv", code=0):
    return trainhost.train(
        {"dataset.input_data_path": f"http://{server.address}/{path}"} | ONCE, code=code
    )


def samples_in(run):
    return sum(count for name, count in run.summary["data"].items() if name.endswith("_samples"))


def test_a_download_is_checked_for_changes_and_serves_while_the_server_is_down(trainhost, server):
    server.answers = [(200, {"ETag": '"1"'}, rows(200))] * 2 + [(200, {"ETag": '"2"'}, rows(400))]
    assert [samples_in(fetch(trainhost, server)) for _ in range(3)] == [200, 200, 400]
    assert server.statuses == [200, 304, 200]
    server.answers = [(404, {}, b"")]
    assert "answers 404" in fetch(trainhost, server, code=2).err
    server.shutdown()
    server.server_close()
    run = fetch(trainhost, server)
    assert (samples_in(run), "the earlier download is used" in run.err) == (400, True)


@pytest.mark.parametrize(
    ("headers", "body", "problem"),
    [
        ({"Content-Type": "application/json"}, b'{"error": "quota exceeded"}', "quota exceeded"),
        ({"Content-Type": "text/plain"}, b"\n<!DOCTYPE html><p>Sign in", "is a web page"),
        ({"Content-Length": 9999}, rows(9), "cannot be downloaded"),
    ],
)
def test_an_error_is_named_and_not_kept(trainhost, server, headers, body, problem):
    server.answers = [(200, headers, body)]
    assert problem in fetch(trainhost, server, code=2).err
    assert not [file for file in (trainhost.folder / "cache").rglob("*") if file.is_file()]


@pytest.mark.parametrize(
    ("path", "answers"),
    [
        (
            "get?id=7",
            [(200, {"Content-Disposition": 'attachment; filename="../my t.csv"'}, rows(200))],
        ),
        (
            "get",
            [(200, {"Content-Disposition": "attachment; filename*=UTF-8''t%C3%A9.csv"}, rows(200))],
        ),
        ("latest", [(308, {"Location": "/t.csv"}, b""), (200, {}, rows(200))]),
        ("t.csv", [(200, {"Content-Encoding": "gzip"}, gzip.compress(rows(200), mtime=0))]),
        ("t.csv.gz", [(200, {"Content-Encoding": "gzip"}, gzip.compress(rows(200), mtime=0))]),
        ("my data/t 1.csv", [(200, {}, rows(200))]),
        ("t.csv", [(503, {}, b"busy"), (429, {}, b""), (200, {}, rows(200))]),
        ("t.csv", [(200, {"Content-Type": "text/html"}, rows(200))]),
    ],
)
def test_data_arrives_as_servers_send_it(trainhost, server, path, answers):
    server.answers = list(answers)
    assert samples_in(fetch(trainhost, server, path)) == 200
    assert server.requests[0].path == "/" + path.replace(" ", "%20")


def test_no_secret_of_an_address_is_stored_or_shown(trainhost, server):
    server.answers = [(200, {}, rows(200))]
    url = f"http://me:FAKEPASS@{server.address}/t.csv?sig=FAKETOKEN"
    keys = {"dataset.input_data_path": url} | MLP
    run = trainhost.interrupt(keys, 2)
    assert "FAKE" not in (run.folder / "config.yaml").read_text()
    assert server.requests[0].path.endswith("FAKETOKEN")
    assert server.requests[0].headers["Authorization"]
    shown = [run, trainhost.resume(run), trainhost("predict", run.folder, url)]
    shown.append(trainhost("export", run.folder, "--format=c"))
    space = f'sweep.parameters={{dataset.input_data_path: ["{url}"]}}'
    shown.append(
        trainhost(
            "sweep", run.folder / "config.yaml", "--allow-programs", "--output=s", "--set", space
        )
    )
    server.answers = [(403, {}, b"")]
    shown.append(trainhost.train(keys, code=2))
    assert not [each for each in shown if "FAKE" in each.out + each.err]
    files = [file for file in trainhost.folder.rglob("*") if file.is_file()]
    assert not [file for file in files if b"FAKE" in file.read_bytes()]
    shutil.rmtree(trainhost.folder / "cache")
    again = trainhost.train({}, "--allow-programs", config=run.folder / "config.yaml", code=2)
    assert "give the whole address with --set dataset.input_data_path=" in again.err


def test_what_a_killed_run_left_in_the_cache_is_removed_and_a_live_ones_is_not(trainhost):
    write_recordings(trainhost, {"a": tone(0.3, 8), "b": tone(0.9, 8)})
    keys = {
        "dataset.input_data_path": shutil.make_archive(
            trainhost.folder / "d", "zip", trainhost.folder / "data"
        )
    }
    trainhost.train(keys | ONCE)
    dead, live = (
        trainhost.folder / f"cache/archives/{name}.1.partial" for name in ("dead", "live")
    )
    for draft in (dead, live):
        (draft / "a").mkdir(parents=True)
    with live.with_suffix(".partial.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        trainhost.train(keys | ONCE)
    assert (dead.exists(), live.exists()) == (False, True)

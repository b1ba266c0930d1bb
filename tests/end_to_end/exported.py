"""Builds and runs what `trainhost export` writes."""

import ctypes
import re
import subprocess

import numpy as np
import onnx
import onnxruntime

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def export_c(trainhost, run, *flags):
    folder = run.folder / f"c{''.join(flags)}"
    trainhost("export", run.folder, "--format=c", "--output", folder, *flags)
    return folder


def self_test(folder, *flags):
    """Its exit code and its output."""
    sources = sorted(folder.glob("*.c"))
    subprocess.run(
        ["cc", *STRICT, "-O1", *flags, *sources, "-lm", "-o", folder / "test"], check=True
    )
    done = subprocess.run([folder / "test"], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def assert_passes(folder, *flags):
    code, output = self_test(folder, *flags)
    assert (code, output.splitlines()[-1]) == (0, "the self-test passed"), output


def golden(folder, name):
    text = re.search(
        rf"float {name}_\d+\[\d+\] = {{(.*?)}}", (folder / "self_test.c").read_text(), re.S
    )
    return np.array(text[1].replace("f", "").split(",")[:-1], "float32")


def sizes_in(folder):
    defines = re.findall(r"#define MODEL_(\w+) (\d+)\s", (folder / "model.h").read_text())
    return {name: int(size) for name, size in defines}


class CModel:
    def __init__(self, folder):
        sources = [folder / "model.c", folder / "features.c"]
        subprocess.run(
            ["cc", *STRICT, "-O2", "-shared", "-fPIC", *sources, "-lm", "-o", folder / "model.so"],
            check=True,
        )
        self.library = ctypes.CDLL(folder / "model.so")
        self.sizes = sizes_in(folder)

    def call(self, function, size, *inputs):
        """On each row of the inputs."""
        results = np.zeros((len(inputs[0]), self.sizes[size]), "float32")
        for rows in zip(
            *(np.ascontiguousarray(x, "float32") for x in inputs), results, strict=True
        ):
            getattr(self.library, function)(*(row.ctypes.data_as(ctypes.c_void_p) for row in rows))
        return results

    def outputs(self, x):
        return self.call("model_run", "OUTPUT_SIZE", x)

    def answers(self, raw):
        x = self.call("model_features", "INPUT_SIZE", raw)
        return self.call("model_answers", "ANSWERS", x, self.outputs(x))


def onnx_outputs(file, x):
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    # Without VNNI, its default 8-bit kernels saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    x = np.asarray(x, "float32").reshape(-1, *session.get_inputs()[0].shape[1:])
    return session.run(None, {"input": x})[0].reshape(len(x), -1)


def output_step(file):
    """Of a model whose outputs are rounded."""
    graph = onnx.load(file).graph
    last = [node for node in graph.node if node.op_type == "QuantizeLinear"][-1]
    return float(
        next(onnx.numpy_helper.to_array(t) for t in graph.initializer if t.name == last.input[1])
    )

"""A saved module is data: whatever is in the file, it is read or refused."""

import copy
import json
import random

import pytest
import torch
import trainhost
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from torch import nn
from trainhost import _core

from tests.end_to_end.program import Program
from tests.imports import other_architectures, parity

ODD = [None, True, -1, 0, 1, 2, 7, 2**31, 2**63, -(2**63), 0.5, 1e300, "", "relu", "\n", [], {}]


def parts_of(module, example):
    trainhost.save_model(module, example, "net.safetensors")
    with safe_open("net.safetensors", "np") as file:
        return json.loads(file.metadata()["trainhost.model"]), load_file("net.safetensors")


def places_in(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places_in(tree[key])


@pytest.mark.parametrize("name", ["UNet", "AttentiveLSTM", "ViT", "Tabular"])
def test_a_changed_graph_is_read_or_refused(tmp_path, name):
    module = getattr(other_architectures, name)()
    graph, tensors = parts_of(module, parity.random_inputs(module, 1))
    draws, refused = random.Random(0), 0
    for _ in range(300):
        changed = copy.deepcopy(graph)
        places = list(places_in(changed))
        (holder, key), (source, other) = draws.choice(places), draws.choice(places)
        if draws.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(draws.choice([source[other], draws.choice(ODD)]))
        try:
            _core.write_model(tmp_path / "changed.safetensors", json.dumps(changed), tensors)
        except trainhost.InputError:
            refused += 1
    assert 150 < refused < 300


def call(op, shape, **attributes):
    return {
        "name": "a",
        "op": op,
        "operands": [0],
        "attributes": attributes,
        "shape": shape,
        "source": "a.py:1",
    }


def long_graph(size, calls):
    inputs = [{"name": "x", "shape": [size], "integer": False}]
    return json.dumps({"inputs": inputs, "variables": [], "calls": calls, "output": len(calls)})


@pytest.mark.parametrize(
    ("words", "key", "text"),
    [
        ("holds weights but no model", "trainhost.model", None),
        ("use a later one", "trainhost.model_format", lambda: "2"),
        ("nested too deeply", "trainhost.model", lambda: "[" * 10**6),
        ("more than 32 MiB", "trainhost.model", lambda: " " * (2**25 + 1)),
        ("no whole number within", "trainhost.model", lambda: long_graph(2**40, [])),
        ("no op called system", "trainhost.model", lambda: long_graph(4, [call("system", [1, 4])])),
        (
            "it gives [1, 4], and not [1, 5]",
            "trainhost.model",
            lambda: long_graph(4, [call("exp", [1, 5])]),
        ),
        (
            "more than 200000 ops",
            "trainhost.model",
            lambda: long_graph(4, [call("exp", [1, 4])] * 200_001),
        ),
        (
            "make it smaller",
            "trainhost.model",
            lambda: long_graph(10**6, [call("flip", [1, 10**6])] * 10**4),
        ),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, words, key, text):
    metadata = {"trainhost.model_format": "1", "trainhost.model": "{}", key: text and text()}
    save_file({}, "net.safetensors", {name: text for name, text in metadata.items() if text})
    assert words in refusal(tmp_path)


def refusal(folder):
    return Program(folder).train({"model.path": "net.safetensors"}, code=2).err


def test_a_damaged_or_oversized_file_is_refused(tmp_path):
    file = trainhost.save_model(nn.Linear(3, 2), torch.zeros(1, 3), tmp_path / "net.safetensors")
    whole = file.read_bytes()
    file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert "is damaged" in refusal(tmp_path)
    file.write_bytes(whole[:-4])
    assert "cut short" in refusal(tmp_path)
    with file.open("ab") as sparse:
        sparse.truncate(2**31 + 1)
    assert "larger than the 2 GiB" in refusal(tmp_path)
    file.unlink()

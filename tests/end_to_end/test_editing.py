"""What helps to write a config or a command: the JSON Schema and shell completion."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.end_to_end.program import BINARY, PINNED, ROOT, SMALL, assignments


@pytest.fixture
def schema(trainhost):
    text = json.loads(trainhost("schema").out)
    Draft7Validator.check_schema(text)
    return Draft7Validator(text)


def test_the_schema_accepts_the_shipped_configs_and_a_resolved_one(trainhost, schema):
    files = [
        f for part in ("", "published", "bench") for f in (ROOT / "configs" / part).glob("*.yaml")
    ]
    files.append(trainhost.train(SMALL).folder / "config.yaml")
    configs = [file for file in files if file.stem not in ("devices", "targets")]
    assert len(configs) > 5
    for file in configs:
        schema.validate(yaml.safe_load(file.read_text()))


def test_the_schema_accepts_modelzoos_configs(schema):
    files = list(ROOT.parent.glob("shared/modelzoo-configs/**/config*.yaml"))
    if not files:
        pytest.skip("ModelZoo's example configs are absent")
    for file in files:
        schema.validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize(
    ("key", "value", "is_valid"),
    [
        ("training.optimizer", "AdamW", True),
        ("training.optimizer", "None", True),
        ("training.learning_rate", "1e-3", True),
        ("training.batch_size", "auto", True),
        ("training.betas", "(0.9, 0.99)", True),
        ("training.native_amp", "Off", True),
        ("training.nas_epochs", 3, True),
        ("training.stop_when", "loss < 0", True),
        ("compilation.enable", False, True),
        ("plugins.elsewhere", {"tile": 8}, True),
        ("plugins.elsewhere", 8, False),
        ("training.optimizer", "adan", False),
        ("training.learnig_rate", 0.1, False),
        ("trainig.seed", 1, False),
        ("training.momentum", 1, False),
        ("training.batch_size", 2.5, False),
        ("training.betas", [0.9, "x"], False),
        ("training.native_amp", 2, False),
        ("training.lr_scales", 2, False),
    ],
)
def test_the_schema_agrees_with_the_program(trainhost, schema, key, value, is_valid):
    section, leaf = key.split(".")
    assert schema.is_valid({section: {leaf: value}}) == is_valid
    settings = [f"--set={each}" for each in assignments(SMALL | {key: value})]
    trainhost(PINNED, "--backend", "cpu", "--output", "run", *settings, code=0 if is_valid else 2)


def in_bash(line):
    words = line.replace("=", "= ").split(" ")
    return f"""source <(trainhost completion bash)
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        _trainhost trainhost {shlex.quote(words[-1])}
        printf '%s\\n' "${{COMPREPLY[@]}}" """


def in_fish(line):
    return f"trainhost completion fish | source; complete --do-complete {shlex.quote(line)}"


def in_zsh(line):
    """Only a line editor completes, so this types into one, and prints what it is offered."""
    setup = r"""PS1=; autoload compinit; compinit -uD; source <(trainhost completion zsh)
        bindkey ^B kill-whole-line
        compadd() { local -a all; builtin compadd -O all "$@"; print -rl -- $all >>offered
            builtin compadd "$@" }"""
    return f"""zmodload zsh/zpty; zpty shell zsh -fi; zpty -w shell {shlex.quote(setup)}
        zpty -w shell {shlex.quote(line + chr(9) + chr(2) + "exit")}
        while zpty -r shell line; do :; done; cat offered"""


@pytest.mark.parametrize(
    ("shell", "script"), [("bash", in_bash), ("fish", in_fish), ("zsh", in_zsh)]
)
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("trainhost che", {"check", "check-plugin", "cheap.yaml"}),
        ("trainhost export run --f", {"--float", "--format"}),
        ("trainhost export run --format o", {"onnx"}),
        ("trainhost --backend cp", {"cpu"}),
        ("trainhost --backend cpu check che", {"cheap.yaml"}),
        ("trainhost a.yaml --set training.optimizer=ad", {"adam", "adamw"}),
        ("trainhost a.yaml --set training.model_name=dl", {"dlinear"}),
        ("trainhost a.yaml --set testing.test_data=che", {"cheap.yaml"}),
        ("trainhost a.yaml --set training.mom", {"training.momentum="}),
        ("trainhost completion z", {"zsh"}),
    ],
)
def test_completion(tmp_path, shell, script, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "cheap.yaml").touch()
    environment = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "HOME": str(tmp_path / "home")}
    out = subprocess.check_output(
        [shell, "-c", script(line)], cwd=tmp_path, env=environment, text=True, timeout=60
    )
    offered = {word.split("\t")[0] for word in out.splitlines() if word}
    assert {word if word.endswith("=") else word.split("=")[-1] for word in offered} == expected

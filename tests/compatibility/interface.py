"""What scripts and configs rely on, as lines that a later release may add to and never remove."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import yaml

from tests.end_to_end.program import BUILD, SMALL

DATA = BUILD / "share/trainhost"
# Their fields are named by the plugin, the model or the data.
OPEN_ENDED = ("plugin_metrics", "weight_bits", "values", "position", "chosen")


def commands(trainhost: Any) -> Iterator[str]:
    def offered(line: str) -> list[str]:
        return [word for word in trainhost("complete-line", line).out.split() if word != ":files"]

    for command in ["", *offered("trainhost ")]:
        for option in offered(f"trainhost {command} --"):
            yield " ".join(f"command trainhost {command} {option}".split())


def keys(trainhost: Any) -> Iterator[str]:
    for section, table in json.loads(trainhost("schema").out)["properties"].items():
        for key, schema in table.get("properties", {}).items():
            yield f"key {section}.{key}"
            for form in schema.get("anyOf", []):
                for choice in form.get("enum", []):
                    yield f"choice {section}.{key} {choice}"


def named_things() -> Iterator[str]:
    def digest(value: Any) -> str:
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]

    for file in DATA.glob("models/*.yaml"):
        model = yaml.safe_load(file.read_text())
        model.pop("by_channel", None)  # like the description, it changes no layer
        yield f"model {file.stem} {digest(model | {'description': None})}"
    # The other presets are defaults, which may change.
    for file in (DATA / f"presets/{name}.yaml" for name in ("blocks", "features")):
        for name, preset in yaml.safe_load(file.read_text()).items():
            yield f"preset {file.stem}.{name} {digest(preset)}"


def field_names(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for element in value:
            yield from field_names(element, path)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield f"field {path}.{name}"
            if name not in OPEN_ENDED:
                yield from field_names(inner, f"{path}.{name}")


def fields(trainhost: Any) -> Iterator[str]:
    run = trainhost.train(
        SMALL
        | {"training.quantization": 1, "training.auto_quantization": 0}
        | {"train_logging.track_performance_metrics": True, "common.target_compiler": "none"}
    )
    config = run.folder / "config.yaml"
    trainhost("bench", config, "--backend", "cpu", "--iterations", "1", "--output", "bench.json")
    for name, value in {
        "summary": run.summary,
        "metrics": run.metrics,
        "bench": json.loads((trainhost.folder / "bench.json").read_text()),
        "check": json.loads(trainhost("check", config, "--backend", "cpu", "--json").out),
        "backends": json.loads(trainhost("backends", "--json").out),
        "check-plugin": json.loads(trainhost("check-plugin", config, "--json", code=1).out),
    }.items():
        yield from field_names(value, name)


def interface(trainhost: Any) -> set[str]:
    return {*commands(trainhost), *keys(trainhost), *named_things(), *fields(trainhost)}

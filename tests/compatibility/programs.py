"""The layers, variables and loss that a plugin is given for a model of the zoo, as a digest."""

import hashlib
import json
from typing import Any

from safetensors import safe_open

from tests.end_to_end.program import ROOT
from tests.oracle.layer_cases import write_zoo_data


def program_digest(trainhost: Any, model: str) -> str:
    file = ROOT / f"configs/models/{model}.yaml"
    keys = write_zoo_data(file, trainhost.folder / "noise.npz", 4)
    keys |= {"training.training_epochs": 1, "train_logging.report": False}
    run = trainhost.train_short(keys)
    with safe_open(run.weights_file, "np") as weights:  # type: ignore[no-untyped-call]
        graph = json.loads(weights.metadata()["trainhost.graph"])
    return hashlib.sha256(json.dumps(graph, sort_keys=True).encode()).hexdigest()[:16]

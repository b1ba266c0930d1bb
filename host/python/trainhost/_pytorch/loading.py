"""Puts a run's weights into a module."""

import json
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from .. import _core
from .._errors import InputError, TrainhostWarning
from .models import state_of
from .values import as_real

# The run's copy of the model, which has the parameters that the output does not depend on too.
IMPORTED_MODEL = "imported.safetensors"


def warn_of_scaling(path: Path, metadata: dict[str, str]) -> None:
    preprocessing = json.loads(metadata.get("trainhost.preprocessing", "{}"))
    method = preprocessing.get("normalize", "none")
    if method == "none":
        return
    steps = ["standardise each channel of each sample"] if method == "per_sample" else []
    for key, step in (
        ("input_scaling", "give it (x - offset) / scale for each channel"),
        ("target_scaling", "take y * scale + offset for each target"),
    ):
        if scaling := preprocessing.get(key):
            offset, scale = (
                np.array2string(np.array(scaling[part]), separator=", ", threshold=16)
                for part in ("offset", "scale")
            )
            steps.append(f"{step}, with the {key} offset {offset} and scale {scale}")
    warnings.warn(
        f"{path}: was trained with dataset.normalize: {method}, which the module does not do; to "
        f"get the run's answers, {', and '.join(steps)}",
        TrainhostWarning,
        stacklevel=4,
    )


def load(module: nn.Module, path: Path) -> None:
    if not isinstance(module, nn.Module):
        raise InputError(f"module: is a {type(module).__name__}; give the torch.nn.Module first")
    metadata, tensors = _core.read_tensors(path)
    if json.loads(metadata.get("trainhost.outputs", "{}")).get("members", 1) > 1:
        raise InputError(f"{path}: is an ensemble's; train with training.ensemble_size: 1")
    state = state_of(module)
    remedy = "give the module that the run was trained from"
    # A name with a colon is of a constant, or of a weight that the module's layer does without.
    if others := [name for name in tensors if name not in state and ":" not in name]:
        raise InputError(f"{path}: has {others[0]}, which the module lacks; {remedy}")
    missing = {n for n, x in state.items() if isinstance(x, nn.Parameter) and x.numel() > 0}
    missing -= tensors.keys()
    copy = (path if path.is_dir() else path.parent) / IMPORTED_MODEL
    if missing and copy.exists():
        missing -= _core.read_tensors(copy)[1].keys()
    if missing:
        raise InputError(f"{path}: lacks the module's {min(missing)}; {remedy}, and its folder")
    state = {name: as_real(tensor.detach()) for name, tensor in state.items()}
    for name in state.keys() & tensors.keys():
        stored, own = list(tensors[name].shape), list(state[name].shape)
        if stored != own and (own or stored != [1]):
            raise InputError(f"{path}: its {name} is {stored}, and the module's is {own}; {remedy}")
        if not np.isfinite(tensors[name]).all():
            raise InputError(f"{path}: its {name} is NaN or infinite; train again")
    warn_of_scaling(path, metadata)
    for name in state.keys() & tensors.keys():
        own_tensor, new = state[name], torch.from_numpy(tensors[name]).view(state[name].shape)
        # A tensor of doubles that training has left alone keeps its digits.
        if not torch.equal(own_tensor.to("cpu", torch.float32), new):
            own_tensor.copy_(new)

"""Compiles a recorded training step into an AOTInductor package.

Arguments: RECORDING PACKAGE TORCH_VERSION PRECISION MODE THREADS
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import torch._inductor

Json = Any


def decode(item: Json, values: dict[int, torch.Tensor]) -> Any:
    if isinstance(item, list):
        return [decode(element, values) for element in item]
    if not isinstance(item, dict):
        return item
    ((kind, content),) = item.items()
    if kind == "value":
        return values[content]
    if kind == "float":
        return float(content)
    return torch.device(content) if kind == "device" else getattr(torch, content)


def bind(item: Json, result: Any, values: dict[int, torch.Tensor]) -> None:
    if isinstance(item, list):
        for element, part in zip(item, result, strict=True):
            bind(element, part, values)
    elif item is not None:
        values[item["value"]] = result


def find_op(recorded: Json) -> Any:
    namespace, name = recorded["op"].split("::")
    if name == "native_batch_norm":
        # The same op, with a schema that admits to changing the running statistics.
        name = "_native_batch_norm_legit"
    if name in ("view", "_unsafe_view") and not recorded["overload"]:
        # Inductor picks its own layouts, in which what was a view may need a copy.
        name = "reshape"
    return getattr(getattr(getattr(torch.ops, namespace), name), recorded["overload"] or "default")


class Step(torch.nn.Module):
    def __init__(self, ops: list[Json]) -> None:
        super().__init__()
        self.ops = ops

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        values = dict(enumerate(inputs))
        for recorded in self.ops:
            op = find_op(recorded)
            given = list(
                zip(op._schema.arguments, decode(recorded["arguments"], values), strict=True)
            )
            result = op(
                *(value for argument, value in given if not argument.kwarg_only),
                **{argument.name: value for argument, value in given if argument.kwarg_only},
            )
            results = recorded["results"]
            bind(results[0] if len(results) == 1 else results, result, values)
        # The step works in place, but a graph must return something.
        return inputs[0].clone()


def main() -> None:
    recording_file, package, version, precision, mode, threads = sys.argv[1:]
    if str(torch.__version__).split("+")[0].split(".")[:3] != version.split(".")[:3]:
        sys.exit(
            f"{sys.executable} has PyTorch {torch.__version__}, and the plugin needs {version}"
        )
    torch.set_num_threads(int(threads))
    torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
    torch.backends.cudnn.allow_tf32 = precision != "fp32"

    recording = json.loads(Path(recording_file).read_text())
    inputs = tuple(
        torch.zeros(each["shape"], dtype=getattr(torch, each["dtype"]), device=each["device"])
        for each in recording["inputs"]
    )
    with torch.no_grad():
        program = torch.export.export(Step(recording["ops"]), inputs, strict=False)
        torch._inductor.aoti_compile_and_package(
            program, package_path=package, inductor_configs={"max_autotune": mode == "max-autotune"}
        )


if __name__ == "__main__":
    main()

"""What a PyTorch user would write for the fan config or Fashion-MNIST's.

It keeps its data in tensors, with no DataLoader, and draws no report.

Arguments: fan|fashion DATA OUTPUT THREADS
"""

import gzip
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from tests.benchmarks.workloads import plain_layers
from tests.oracle.torch_model import build, zoo_layers

Split = tuple[torch.Tensor, torch.Tensor]


def fan(folder: Path) -> list[Split]:
    splits: list[list[Split]] = [[], [], []]
    for label, name in enumerate(sorted((folder / "classes").iterdir())):
        files = sorted(name.glob("*.csv"))
        for index, file in enumerate(files):
            rows = torch.from_numpy(np.loadtxt(file, "float32", delimiter=","))
            frames = rows.unfold(0, 128, 32)
            share = (index + 0.5) / len(files)
            splits[(share > 0.6) + (share > 0.9)].append((frames, torch.full([len(frames)], label)))
    return [(torch.cat([x for x, _ in own]), torch.cat([y for _, y in own])) for own in splits]


def fashion(folder: Path) -> list[Split]:
    def read(name: str, start: int) -> torch.Tensor:
        content = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, "uint8", offset=start))

    (x, y), test = (
        (
            read(f"{part}-images-idx3", 16).view(-1, 1, 28, 28).float().div_(255),
            read(f"{part}-labels-idx1", 8).long(),
        )
        for part in ("train", "t10k")
    )
    return [(x[:54000], y[:54000]), (x[54000:], y[54000:]), test]


@torch.no_grad()
def accuracy(model: nn.Module, split: Split) -> float:
    model.eval()
    answers = torch.cat([model(x).argmax(1) for x in torch.split(split[0], 256)])
    return float((answers == split[1]).float().mean())


def main() -> None:
    name, data, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    torch.set_num_threads(int(sys.argv[4]))
    (x, y), validation, test = fan(data) if name == "fan" else fashion(data)
    layers = plain_layers(zoo_layers("CLS_13k_NPU" if name == "fan" else "Lenet5"), 10)
    model = build(layers, list(x.shape[1:]), int(y.max()) + 1)
    epochs = 20 if name == "fan" else 10
    optimizer = torch.optim.Adam(model.parameters(), 0.002, weight_decay=4e-5, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    best = -1.0
    for _ in range(epochs):
        model.train()
        for batch in torch.split(torch.randperm(len(x)), 64):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(x[batch]), y[batch]))
            optimizer.step()
        schedule.step()
        if (score := accuracy(model, validation)) >= best:
            best = score
            torch.save(model.state_dict(), output / "best.pt")
        torch.save([model.state_dict(), optimizer.state_dict()], output / "last.pt")
    model.load_state_dict(torch.load(output / "best.pt"))
    summary = {"steps": epochs * -(-len(x) // 64), "test": {"accuracy": accuracy(model, test)}}
    warnings.simplefilter("ignore")  # the older exporter is the faster
    torch.onnx.export(model, (x[:1],), output / "model.onnx", dynamo=False)
    (output / "summary.json").write_text(json.dumps(summary))


if __name__ == "__main__":
    main()

"""What PyTorch computes for the models of check-plugin. Run it to write expected.safetensors."""

import zlib
from collections.abc import Iterable
from typing import Any

import torch
import yaml
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from tests.oracle.dropout import CounterDropout
from tests.oracle.torch_model import ROOT, Branches, build
from tests.oracle.training import make_optimizer

FOLDER = ROOT / "configs/conformance"
ANSWERS, UPDATES = 3, 3
RANGE_MOMENTUM = 0.01
SLOTS = {
    "sgd": ["momentum_buffer"],
    "sgd_nesterov": ["momentum_buffer"],
    "adam": ["exp_avg", "exp_avg_sq"],
    "adamw": ["exp_avg", "exp_avg_sq"],
    "rmsprop": ["square_avg", "momentum_buffer"],
}

Options = dict[str, Any]


class FakeQuantize(nn.Module):
    def __init__(self, low: int, high: int, step: float) -> None:
        super().__init__()
        self.levels = (low, high)
        self.step = nn.Buffer(torch.tensor([step]))
        self.range = nn.Buffer(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            peak = x.detach().abs().max().reshape(1)
            self.range.lerp_(peak, RANGE_MOMENTUM if self.range > 0 else 1)
        return torch.fake_quantize_per_tensor_affine(x, self.step.item(), 0, *self.levels)


class RoundedWeight(nn.Module):
    def __init__(self, layer: nn.Linear | nn.Conv1d, bits: int) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.function = functional.linear if isinstance(layer, nn.Linear) else functional.conv1d
        self.highest = 2 ** (bits - 1) - 1
        # Small enough that some weights are clamped.
        self.step = nn.Buffer(0.9 * layer.weight.detach().flatten(1).abs().amax(1) / self.highest)

    def forward(self, x: Tensor) -> Tensor:
        step = self.step.view(-1, *[1] * (self.weight.ndim - 1))
        rounded = torch.clamp(torch.round(self.weight / step), -self.highest, self.highest) * step
        return self.function(x, self.weight + (rounded - self.weight).detach(), self.bias)


def quantized(model: nn.Sequential, bits: int) -> nn.Sequential:
    modules: list[nn.Module] = [FakeQuantize(-128, 127, 2**-6)]
    for module in model:
        is_product = isinstance(module, nn.Linear | nn.Conv1d)
        modules.append(RoundedWeight(module, bits) if is_product else module)  # type: ignore[arg-type]
        if isinstance(module, nn.ReLU):
            modules.append(FakeQuantize(0, 255, 2**-8))
    return nn.Sequential(*modules)


def make_model(case: Options, options: Options) -> nn.Module:
    copies = {"gaussian_nll": 2, "quantile": len(options.get("quantiles", []))}
    outputs = ANSWERS * copies.get(options["loss"], 1)
    count = options.get("ensemble_size", 1)
    members = [build(case["layers"], case["shape"], outputs) for _ in range(count)]
    if count > 1:
        return Branches("concat", members, 0)
    model = members[0]
    for index, module in enumerate(list(model)):
        if isinstance(module, nn.Dropout):
            model[index] = CounterDropout(module.p, options["seed"], index)
    for name, variable in variables(model).items():
        # A norm starts as the identity, and attention without a bias, which would hide mistakes.
        if variable.min() == variable.max():
            variable.add_(torch.rand_like(variable) - (0 if name.endswith("var") else 0.5))
    return quantized(model, case["weight_bits"]) if "weight_bits" in case else model


def variables(model: nn.Module) -> dict[str, Tensor]:
    return {k: v for k, v in model.state_dict().items() if not k.endswith("num_batches_tracked")}


def member_losses(y: Tensor, target: Tensor, options: Options) -> Tensor:
    loss = options["loss"]
    if loss == "cross_entropy":
        smoothing = options.get("label_smoothing", 0.0)
        return functional.cross_entropy(y, target, reduction="none", label_smoothing=smoothing)
    if loss == "gaussian_nll":
        mean, spread = y.chunk(2, 1)
        variance = functional.softplus(spread) + 1e-6
        return functional.gaussian_nll_loss(mean, target, variance, reduction="none").mean(1)
    if loss == "quantile":
        levels = torch.tensor(options["quantiles"], dtype=y.dtype)[:, None]
        error = target[:, None] - y.view(len(y), len(levels), -1)
        return torch.maximum(levels * error, (levels - 1) * error).mean((1, 2))
    if loss == "huber":
        return functional.huber_loss(y, target, "none", options["huber_delta"]).mean(1)
    function = functional.mse_loss if loss == "mse" else functional.l1_loss
    return function(y, target, reduction="none").mean(1)


def loss_sum(model: nn.Module, x: Tensor, target: Tensor, options: Options) -> Tensor:
    outputs = model(x).chunk(options.get("ensemble_size", 1), 1)
    size = sum(p.abs().sum() + p.square().sum() for p in model.parameters())
    penalty: Tensor = len(x) * options.get("lambda_reg", 0) * size
    return torch.cat([member_losses(y, target, options) for y in outputs]).sum() + penalty


def joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).float()


def expected_values(name: str, case: Options, options: Options) -> dict[str, Tensor]:
    torch.manual_seed(zlib.crc32(name.encode()))
    model = make_model(case, options).double()
    samples = sum(case["parts"])
    x = (case.get("spread", 1) * torch.randn(samples, *case["shape"])).double()
    target = torch.randn(samples, ANSWERS).double()
    if options["loss"] == "cross_entropy":
        target = torch.arange(samples) % ANSWERS
    result = {"input": joined([x]), "target": joined([target])}
    result |= {"start": joined(variables(model).values()), "output": joined([model.eval()(x)])}

    model.train()
    for layer in options.get("freeze", []):
        model.get_submodule(layer).requires_grad_(False).eval()
    for layer, scale in options.get("lr_scales", {}).items():
        for parameter in model.get_submodule(layer).parameters():
            vars(parameter)["rate_scale"] = scale
    learning = [p for p in model.parameters() if p.requires_grad]
    averages = {p: p.detach().clone() for p in learning if "ema_decay" in options}
    optimizer = make_optimizer(model, options)
    losses, norms = [], []
    for update in range(UPDATES):
        optimizer.zero_grad()
        parts = []
        for batch in torch.split(torch.arange(samples), case["parts"]):
            for module in model.modules():
                if isinstance(module, CounterDropout):
                    module.update, module.first_place = update, int(batch[0])
            parts.append(loss_sum(model, x[batch], target[batch], options))
        losses.append(torch.stack(parts).sum())
        torch.autograd.backward(losses[-1] / samples)
        if update == 0:
            result["gradient"] = joined(p.grad for p in learning if p.grad is not None)
        norms.append(nn.utils.clip_grad_norm_(learning, options.get("grad_clip_norm", 1e9)))
        nn.utils.clip_grad_value_(learning, options.get("grad_clip_value", 1e9))
        optimizer.step()
        for parameter, average in averages.items():
            average.lerp_(parameter.detach(), 1 - options["ema_decay"])
    slots = []
    for parameter in learning:
        slots += [optimizer.state[parameter][slot] for slot in SLOTS[options["optimizer"]]]
        slots += [averages[parameter]] if averages else []
    result |= {"loss": joined(losses), "norm": joined(norms), "slots": joined(slots)}
    return result | {"end": joined(variables(model).values())}


def all_expected_values() -> dict[str, Tensor]:
    config = yaml.safe_load((FOLDER / "config.yaml").read_text())
    tensors = {}
    for name, given in yaml.safe_load((FOLDER / "cases.yaml").read_text())["values"].items():
        case = {"shape": [4], "layers": config["model"]["layers"], "parts": [5]} | given
        options = {"loss": "cross_entropy"} | config["training"] | given.get("training", {})
        for what, tensor in expected_values(name, case, options).items():
            tensors[f"{name}/{what}"] = tensor
    return tensors


if __name__ == "__main__":
    save_file(all_expected_values(), FOLDER / "expected.safetensors")

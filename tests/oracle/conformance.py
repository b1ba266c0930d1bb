"""What PyTorch computes for the models of check-plugin. Run it to write expected.safetensors."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import yaml
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from tests.oracle.draws import draw_weights, drawn_inputs, drawn_targets, signed_sums
from tests.oracle.dropout import CounterDropout
from tests.oracle.kinks import KinkError, require_clear, require_no_kink
from tests.oracle.more_layers import MaskedAttention
from tests.oracle.torch_model import ROOT, Branches, build
from tests.oracle.training import make_optimizer

FOLDER = ROOT / "configs/conformance"
UPDATES, LARGE_UPDATES = 3, 4
MOST_SEEDS = 200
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
    outputs = case["answers"] * copies.get(options["loss"], 1)
    count = options.get("ensemble_size", 1)
    members = [build(case["layers"], case["shape"], outputs) for _ in range(count)]
    if count > 1:
        return Branches("concat", members, 0)
    model = members[0]
    for index, module in enumerate(list(model)):
        if isinstance(module, nn.Dropout):
            model[index] = CounterDropout(module.p, options["seed"], index)
        if isinstance(module, MaskedAttention):
            module.drop = CounterDropout(case["layers"][index]["dropout"], options["seed"], index)
    for name, variable in variables(model).items():
        # A norm starts as the identity, and attention without a bias, which would hide mistakes.
        if variable.min() == variable.max():
            variable.add_(torch.rand_like(variable) - (0 if name.endswith("var") else 0.5))
    return quantized(model, case["weight_bits"]) if "weight_bits" in case else model


def variables(model: nn.Module) -> dict[str, Tensor]:
    return {k: v for k, v in model.state_dict().items() if not k.endswith("num_batches_tracked")}


def member_losses(y: Tensor, target: Tensor, options: Options) -> Tensor:
    loss = options["loss"]
    smoothing = options.get("label_smoothing", 0.0)
    if loss == "cross_entropy":
        each = functional.cross_entropy(
            y, target, reduction="none", ignore_index=-1, label_smoothing=smoothing
        )
        return each.view(len(y), -1).mean(1)
    if loss == "binary_cross_entropy":
        wanted = target.to(y.dtype).lerp(torch.tensor(0.5, dtype=y.dtype), smoothing)
        return functional.binary_cross_entropy_with_logits(y, wanted, reduction="none").mean(1)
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
    return torch.cat([torch.zeros(0), *(tensor.detach().flatten() for tensor in tensors)]).float()


def train(
    model: nn.Module, x: Tensor, target: Tensor, updates: list[list[Tensor]], options: Options
) -> Iterator[tuple[int, str, Iterable[Tensor]]]:
    """Each update is the rows of its batches. Yields what each shows, as it happens."""
    model.train()
    for layer in options.get("freeze", []):
        model.get_submodule(layer).requires_grad_(False).eval()
    for layer, scale in options.get("lr_scales", {}).items():
        for parameter in model.get_submodule(layer).parameters():
            vars(parameter)["rate_scale"] = scale
    learning = [p for p in model.parameters() if p.requires_grad]
    buffers = dict(model.named_buffers())
    averages = {p: p.detach().clone() for p in learning if "ema_decay" in options}
    optimizer = make_optimizer(model, options)
    for update, batches in enumerate(updates):
        optimizer.zero_grad()
        parts = []
        for batch in batches:
            for module in model.modules():
                if isinstance(module, CounterDropout):
                    module.update, module.first_place = update, int(batch[0] - batches[0][0])
            parts.append(loss_sum(model, x[batch], target[batch], options))
        loss = torch.stack(parts).sum()
        torch.autograd.backward(loss / sum(map(len, batches)))
        yield update, "loss", [loss]
        yield update, "statistics", [v for k, v in variables(model).items() if k in buffers]
        yield update, "gradient", [p.grad for p in learning if p.grad is not None]
        norm = nn.utils.clip_grad_norm_(learning, options.get("grad_clip_norm", 1e9))
        nn.utils.clip_grad_value_(learning, options.get("grad_clip_value", 1e9))
        before = {p: p.detach().clone() for p in model.parameters()}
        optimizer.step()
        for parameter, average in averages.items():
            average.lerp_(parameter.detach(), 1 - options["ema_decay"])
        yield update, "norm", [norm]
        yield update, "change", [p - old for p, old in before.items()]
    for parameter in learning:
        yield update, "slots", [optimizer.state[parameter][s] for s in SLOTS[options["optimizer"]]]
        yield update, "slots", [averages[parameter]] if averages else []
    yield update, "end", variables(model).values()


def trained_values(
    model: nn.Module, x: Tensor, target: Tensor, case: Options, options: Options
) -> dict[str, Tensor]:
    rows = torch.arange(len(x))
    whole = list(torch.split(rows, case["parts"]))
    is_large = "short_batch" in case
    updates = [whole] * UPDATES
    if is_large:
        updates = [whole, [rows[-case["short_batch"] :]]] * (LARGE_UPDATES // 2)
    stored = signed_sums if is_large else torch.clone
    shown = 2 if is_large else 1
    first_updates_only = {"statistics": shown, "gradient": shown, "change": 1}
    seen = {"output": [stored(model.eval()(x))]}
    for update, what, tensors in train(model, x, target, updates, options):
        if update < first_updates_only.get(what, len(updates)):
            seen.setdefault(what, []).extend(stored(each).clone() for each in tensors)
    return {what: joined(tensors) for what, tensors in seen.items()}


def small_values(name: str, case: Options, options: Options) -> dict[str, Tensor]:
    torch.manual_seed(zlib.crc32(name.encode()))
    model = make_model(case, options).double()
    samples = sum(case["parts"])
    x = (case.get("spread", 1) * torch.randn(samples, *case["shape"])).double()
    x = x.round() if case.get("whole_inputs") else x
    target = torch.randn(samples, case["answers"]).double()
    if options["loss"] == "cross_entropy":
        target = torch.arange(samples) % case["answers"]
    if case.get("task") == "multilabel_classification":
        target = (target > 0).double()
    if case.get("task") == "sequence_labeling":
        target = torch.randint(-1, case["answers"], (samples, case["shape"][-1]))
    given = {"input": [x], "target": [target], "start": list(variables(model).values())}
    result = {what: joined(tensors) for what, tensors in given.items()}
    return result | trained_values(model, x, target, case, options)


def refuse_kinks(model: nn.Module, target: Tensor, case: Options, options: Options) -> None:
    """Has training raise KinkError near one. Inference has no gradient, and so no such trouble."""
    ops = [layer if isinstance(layer, str) else layer["op"] for layer in case["layers"]]
    op_of = dict(zip(model.children(), ops, strict=True))

    def check_layer(module: nn.Module, inputs: tuple[Tensor]) -> None:
        if module.training:
            require_no_kink(op_of[module], module, inputs[0])

    def check_loss(module: nn.Module, _: tuple[Tensor], y: Tensor) -> None:
        if module.training and options["loss"] in ("mae", "quantile"):
            require_clear(y.view(len(y), -1, case["answers"]) - target[-len(y) :, None], y)

    for module in op_of:
        module.register_forward_pre_hook(check_layer)
    model.register_forward_hook(check_loss)


def large_values(
    seed: int, case: Options, options: Options, dtype: torch.dtype = torch.float64
) -> dict[str, Tensor]:
    model = make_model(case, options).to(dtype).eval()
    draw_weights(seed, variables(model))
    samples, classifies = sum(case["parts"]), options["loss"] == "cross_entropy"
    x = drawn_inputs(seed, [samples, *case["shape"]]).to(dtype)
    target = drawn_targets(seed, samples, case["answers"], classifies)
    target = target if classifies else target.to(dtype)
    if case.get("task") == "multilabel_classification":
        target = drawn_targets(seed, target.numel(), 2, True).view(samples, -1)
    if case.get("task") == "sequence_labeling":
        steps = samples * case["shape"][-1]
        target = drawn_targets(seed, steps, case["answers"], True).view(samples, -1)
    result = {"seed": torch.tensor([float(seed)])}
    y = x
    for index, module in enumerate(list(model.children())[:-1]):
        y = module(y)
        result[f"layer {index}"] = joined([signed_sums(y)])
    if dtype == torch.float64:
        refuse_kinks(model, target, case, options)
    return result | trained_values(model, x, target, case, options)


def values_clear_of_kinks(name: str, case: Options, options: Options) -> dict[str, Tensor]:
    for seed in range(MOST_SEEDS):
        with contextlib.suppress(KinkError):
            return large_values(seed, case, options)
    raise ValueError(f"{name}: every seed puts some value on a kink; give the case fewer values")


def cases_of(section: str) -> Iterator[tuple[str, Options, Options]]:
    """Each case's name, its keys and its training's, with their defaults."""
    config = yaml.safe_load((FOLDER / "config.yaml").read_text())
    table = yaml.safe_load((FOLDER / "cases.yaml").read_text())
    usual = {"shape": [4], "layers": config["model"]["layers"], "parts": [5], "answers": 3}
    training = {"loss": "cross_entropy"} | config["training"]
    for name, given in table[section].items():
        of_sizes = table["training_of_sizes"] if "short_batch" in given else {}
        yield name, usual | given, training | of_sizes | given.get("training", {})


def all_expected_values() -> dict[str, Tensor]:
    tensors = {}
    for section in ("values", "sizes", "primitives"):
        for name, case, options in cases_of(section):
            values_of = values_clear_of_kinks if "short_batch" in case else small_values
            for what, tensor in values_of(name, case, options).items():
                # A decomposed model no longer has its layers.
                if section == "primitives" and what.startswith("layer "):
                    continue
                tensors[f"{name}/{what}"] = tensor
    return tensors


if __name__ == "__main__":
    save_file(all_expected_values(), FOLDER / "expected.safetensors")

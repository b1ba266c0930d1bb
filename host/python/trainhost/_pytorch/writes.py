"""What an in-place op does to the other views of the same memory."""

import math
from dataclasses import dataclass, field, replace

import torch

from . import moves
from .values import (
    MIXES,
    Place,
    UnsupportedError,
    Value,
    call,
    elementwise,
    filled,
    holds_samples,
    of_one,
    scope,
)


@dataclass
class View:
    tensor: torch.Tensor  # without numbers, but with its place in the memory
    value: Value
    writes_seen: int
    is_detached: bool
    op: str = ""  # that wrote it
    place: Place = field(default_factory=Place)


def addresses(view: View, sample: int) -> torch.Tensor:
    """Where one sample's elements lie in the memory, in the shape of a batch of one."""
    tensor, samples = view.tensor, scope.get().samples
    found = torch.tensor(tensor.storage_offset())
    for dim, size in enumerate(of_one(tensor.shape)):
        steps = torch.arange(size)
        if dim == view.value.batch_dim:
            inner = view.value.spacing or size
            steps = (steps // inner * samples + sample) * inner + steps % inner
        found = found[..., None] + steps * tensor.stride(dim)
    return 2 * found[..., None] + torch.arange(2) if tensor.is_complex() else found


def sources(reader: View, writer: View, sample: int) -> torch.Tensor:
    """For each of the reader's elements, the writer's that has replaced it, or -1."""
    written, order = addresses(writer, sample).flatten().sort()
    wanted = addresses(reader, sample).contiguous()
    nearest = torch.searchsorted(written, wanted).clamp(max=len(written) - 1)
    return torch.where(written[nearest] == wanted, order[nearest], -1)


def sliced_in(old: Value, new: Value, places: torch.Tensor) -> Value | None:
    """The result by slices, if `new` has replaced one slice, in its order."""
    hits = (places >= 0).nonzero()
    first, lengths = hits[0].tolist(), (hits[-1] - hits[0] + 1).tolist()
    cut = [dim for dim, size in enumerate(places.shape) if lengths[dim] != size]
    if len(cut) > 1 or old.batch_dim in cut or len(hits) != math.prod(lengths):
        return None
    if not torch.equal(places[places >= 0], torch.arange(math.prod(of_one(new.shape)))):
        return None
    if not cut:
        return replace(new, shape=old.shape, spacing=old.spacing)
    [dim] = cut
    start, end = first[dim], first[dim] + lengths[dim]
    shape = (*old.shape[:dim], lengths[dim], *old.shape[dim + 1 :])
    before, after, offset = [], [], 0
    # So that a loop which fills a tensor ends in one concat, and not in a chain of them.
    for part in moves.pieces(old, dim):
        size = part.shape[dim]
        kept, left = min(max(start - offset, 0), size), min(max(offset + size - end, 0), size)
        before += [moves.narrow(part, dim, 0, kept)] if kept else []
        after += [moves.narrow(part, dim, size - left, left)] if left else []
        offset += size
    return moves.concat([*before, replace(new, shape=shape, spacing=old.spacing), *after], dim)


def after_write(reader: View, writer: View) -> Value:
    old, new = reader.value, writer.value
    if 0 in new.shape or 0 in old.shape:
        return old
    if writer.is_detached and not reader.is_detached:
        raise UnsupportedError("changes a tensor behind its gradient's back; assign a new one")
    if any(view.tensor.is_conj() or view.tensor.is_neg() for view in (reader, writer)):
        raise UnsupportedError("changes a tensor whose conjugate is in use; assign a new one")
    places = sources(reader, writer, 0)
    if (old.batch_dim is None and new.batch_dim is not None) or not all(
        torch.equal(places, sources(reader, writer, sample))
        for sample in (1, scope.get().samples - 1)
    ):
        raise UnsupportedError(MIXES)
    if not bool((places >= 0).any()):
        return old
    if reader.is_detached and new.known is None:
        new = elementwise("detach", new)
    old = moves.settled(old)
    if (result := sliced_in(old, new, places)) is not None:
        return result
    flat = [Value(x.node, (math.prod(of_one(x.shape)),)) for x in (old, new)]
    own = torch.arange(places.numel()).reshape(places.shape)
    order = torch.where(places < 0, own, places + places.numel())
    if holds_samples(flat[0].shape[0] + flat[1].shape[0]):  # by chance
        flat.append(filled([1], 0))
    both = moves.concat(flat, 0)
    if both.known is not None:
        return moves.with_data(old, both.known[order])
    return call("gather", [both, moves.with_data(old, order)], old.shape, dim=0)

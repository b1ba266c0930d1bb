# Tensor.unfold: `dim` counts the windows, and a new last dimension holds each one.
layer: true
arguments:
  dim: {type: integer, default: -1}
  size: {type: integer, least: 1}
  step: {type: integer, least: 1, default: 1}
steps:
  - require(size <= shape(x)[dim], 'a window of', size, 'is longer than dim', dim, 'of', shape(x))
  - count = (shape(x)[dim] - size) // step + 1
  - places = reshape([i // size * step + i % size for i in range(count * size)], shape=[count, size])
  - return permute(gather(x, places, dim=dim), order=range(dim + 1) + range(dim + 2, rank(x) + 1) + [dim + 1])

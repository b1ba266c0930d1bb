layer: true
arguments:
  dims: {type: integers}
  correction: {type: real, least: 0, default: 1}
steps:
  - centred = x - mean(x, dims=dims)
  - return sum(centred * centred, dims=dims) / max(size([shape(x)[dim] for dim in dims]) - correction, 0)

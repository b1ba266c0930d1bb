# To a mean of 0 and a variance of 1.
layer: true
arguments:
  dims: {type: integers}
  eps: {type: real, least: 0, default: 1e-5}
plain: false
steps:
  - centred = x - mean(x, dims=dims)
  - return centred * (1 / sqrt(mean(centred * centred, dims=dims) + eps))

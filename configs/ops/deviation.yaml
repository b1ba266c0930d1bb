# What `standardize` divides by.
layer: true
arguments:
  dims: {type: integers}
  eps: {type: real, least: 0, default: 1e-5}
steps:
  - return sqrt(variance(x, dims=dims, correction=0) + eps)

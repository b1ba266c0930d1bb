# To a mean of 0.
layer: true
arguments:
  dims: {type: integers}
plain: false
steps:
  - return x - mean(x, dims=dims)

# torch.nn.Dropout1d and Dropout2d: all the positions after `dim` are dropped together.
layer: true
arguments:
  p: {type: real, least: 0, most: 1, default: 0.5}
  dim: {type: integer, default: 0}
plain: false
steps:
  - ones = constant(shape=shape(x)[:dim + 1] + [1] * (rank(x) - dim - 1), values=1)
  - return x * dropout(ones, p=p) if p > 0 else x

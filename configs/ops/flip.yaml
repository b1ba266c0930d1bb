layer: true
arguments:
  dim: {type: integer, default: -1}
plain: shape(x)[dim] > 1
steps:
  - n = shape(x)[dim]
  - return gather(x, [n - 1 - i for i in range(n)], dim=dim) if n > 1 else x

layer: true
arguments:
  dim: {type: integer, default: -1}
steps:
  - half = shape(x)[dim] // 2
  - require(shape(x)[dim] == 2 * half, 'dim', dim, 'of', shape(x), 'must have an even size')
  - return slice(x, dim=dim, length=half) * sigmoid(slice(x, dim=dim, start=half))

layer: true
arguments:
  eps: {type: real, least: 0, default: 1e-5}
  affine: {type: switch, default: false}
  dim: {type: integer, default: 0}
variables:
  weight: {if: affine, shape: '[shape(x)[dim]]', centre: 1}
  bias: {if: affine, shape: '[shape(x)[dim]]'}
steps:
  - require(size(shape(x)[dim + 1:]) > 1, 'needs several positions a channel, but gets', shape(x))
  - return affine(standardize(x, dims=range(dim + 1, rank(x)), eps=eps), weight, bias, dim=dim)

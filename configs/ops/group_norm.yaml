# The channels are `dim`, and the positions follow them.
layer: true
arguments:
  num_groups: {type: integer, least: 1}
  eps: {type: real, least: 0, default: 1e-5}
  affine: {type: switch, default: true}
  dim: {type: integer, default: 0}
variables:
  weight: {if: affine, shape: '[shape(x)[dim]]', centre: 1}
  bias: {if: affine, shape: '[shape(x)[dim]]'}
steps:
  - require(shape(x)[dim] % num_groups == 0, 'num_groups must divide its', shape(x)[dim], 'channels')
  - groups = standardize(reshape(x, shape=shape(x)[:dim] + [num_groups, -1]), dims=[-1], eps=eps)
  - return affine(reshape(groups, shape=shape(x)), weight, bias, dim=dim)

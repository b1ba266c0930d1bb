layer: true
arguments:
  eps: {type: real, least: 0, default: 1.1920929e-7}
variables:
  weight: {shape: 'shape(x)[-1:]', centre: 1}
rank: 1
steps:
  - return affine(x * (1 / sqrt(mean(x * x, dims=[-1]) + eps)), weight, dim=-1)

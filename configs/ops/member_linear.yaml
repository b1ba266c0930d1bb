# A linear layer for each row of [members, features].
layer: true
arguments:
  out_features: {type: integer, least: 1, most: 16777216}
variables:
  weight: {shape: 'shape(x) + [out_features]', spread: '1 / root(shape(x)[-1])'}
  bias: {shape: 'shape(x)[:-1] + [out_features]'}
plain: false
steps:
  - return reshape(matmul(reshape(x, shape=shape(x)[:-1] + [1, -1]), weight), shape=shape(bias)) + bias

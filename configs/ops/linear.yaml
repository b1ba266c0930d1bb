arguments:
  weight_bits: {type: integer}
variables: {weights: }
implied:
  out_features: shape(weights[0])[0]
  bias: len(weights) > 1
rank: 1
plain: not weight_bits
steps:
  - weight = rounded_weight(weights[0], weights[-1], bits=weight_bits) if weight_bits else weights[0]
  - require(rank(weight) == 2, 'its weight must have 2 dimensions, and is', shape(weight))
  - rows = x if rank(x) > 1 else reshape(x, shape=[1, -1])
  - y = reshape(matmul(rows, permute(weight, order=[1, 0])), shape=shape(x)[:-1] + [-1])
  - return y + weights[1] if bias else y

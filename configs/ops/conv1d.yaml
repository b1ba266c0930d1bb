arguments:
  extra_padding: {type: spatial, least: 0}
  weight_bits: {type: integer}
variables: {weights: }
implied:
  bias: len(weights) > 1
rank: 2
plain: false
steps:
  - weight = rounded_weight(weights[0], weights[-1], bits=weight_bits) if weight_bits else weights[0]
  - end = [padding[0] + extra_padding[0]] if extra_padding else padding
  - return conv(x, weight, weights[1] if bias else none,
      stride=stride, padding=padding, padding_end=end, dilation=dilation, groups=groups)

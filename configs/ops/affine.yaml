# A weight and a bias for each channel. Either may be left out.
arguments:
  dim: {type: integer}
variables: {weight: , bias: }
plain: false
steps:
  - for part in [weight, bias]:
      - require(not given(part) or size(part) == shape(x)[dim], 'its weights do not suit an input of', shape(x))
  - if given(weight):
      - x = x * by_channel(weight, trailing=rank(x) - dim - 1)
  - return x + by_channel(bias, trailing=rank(x) - dim - 1) if given(bias) else x

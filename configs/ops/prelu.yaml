# A slope for each channel, or one for all.
layer: true
arguments:
  num_parameters: {type: integer, least: 1, default: 1}
  init: {type: real, default: 0.25}
  dim: {type: integer, default: 0}
variables:
  weight: {shape: '[num_parameters]', centre: init}
steps:
  - require(size(weight) == 1 or size(weight) == shape(x)[dim], 'num_parameters must be 1 or', shape(x)[dim])
  - return where(x > 0, x, x * by_channel(weight, trailing=rank(x) - dim - 1))

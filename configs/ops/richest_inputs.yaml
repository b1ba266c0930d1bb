# The `count` inputs that take most different values in the training data, in their order.
layer: true
arguments:
  count: {type: integer, least: 1}
variables:
  places: {shape: '[min(count, size(x))]', fitted: true}
steps:
  - return gather(reshape(x, shape=[-1]), places, dim=0)

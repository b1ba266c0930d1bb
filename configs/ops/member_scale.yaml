# A factor for each input, of each of several members: from [features] to [members, features].
layer: true
arguments:
  members: {type: integer, least: 1, most: 64, default: 1}
variables:
  weight: {shape: '[members, size(x)]', centre: 1 if members == 1 else 0, spread: 0 if members == 1 else root(3)}
plain: false
steps:
  - return reshape(x, shape=[1, -1]) * weight

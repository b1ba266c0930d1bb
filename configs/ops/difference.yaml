# Each step less the one before it, along the last dimension, which loses one.
layer: true
plain: false
steps:
  - require(shape(x)[-1] > 1, 'it needs two steps or more')
  - return slice(x, dim=-1, start=1) - slice(x, dim=-1, length=shape(x)[-1] - 1)

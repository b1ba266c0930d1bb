arguments:
  shape: {type: integers, least: 1}
plain: false
steps:
  - return reshape(x, shape=shape) if size(x) == size(shape) else x + constant(shape=shape, values=0)

layer: true
arguments:
  dims: {type: integers}
plain: size([shape(x)[dim] for dim in dims]) > 1
steps:
  - count = size([shape(x)[dim] for dim in dims])
  - return sum(x, dims=dims) / count if count > 1 else x

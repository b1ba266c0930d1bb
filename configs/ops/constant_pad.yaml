# A negative width crops.
layer: true
arguments:
  dim: {type: integer, default: -1}
  before: {type: integer, default: 0}
  after: {type: integer, default: 0}
  value: {type: real, default: 0}
plain: min(before, after) >= 0 and before + after > 0
steps:
  - if min(before, after) < 0:
      - length = shape(x)[dim] + min(before, 0) + min(after, 0)
      - x = slice(x, dim=dim, start=max(-before, 0), length=length)
      - return constant_pad(x, dim=dim, before=max(before, 0), after=max(after, 0), value=value)
  - sides = [constant(shape=shape(x)[:dim] + [width] + shape(x)[dim + 1:], values=value) if width else none
      for width in [before, after]]
  - return concat((sides[:1] if before else []) + [x] + (sides[1:] if after else []), dim=dim)

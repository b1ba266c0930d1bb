rank: 1
plain: rank(x) == 2 or rank(x) == 3
steps:
  - if mode == 'constant':
      - return constant_pad(x, before=padding[0], after=padding[-1])
  - return copy_pad(x, before=padding[0], after=padding[-1], mode='replicate')

# Pads with the input's own values.
layer: true
arguments:
  dim: {type: integer, default: -1}
  before: {type: integer, least: 0, default: 0}
  after: {type: integer, least: 0, default: 0}
  mode: {type: word, words: [reflect, replicate, circular], default: reflect}
steps:
  - n = shape(x)[dim]
  - places = range(-before, n + after)
  - if mode == 'replicate':
      - return gather(x, [min(max(i, 0), n - 1) for i in places], dim=dim)
  - if mode == 'circular':
      - return gather(x, [i % n for i in places], dim=dim)
  - require(max(before, after) < n, 'a reflection must be shorter than the', n, 'positions')
  - return gather(x, [min(max(i, -i), 2 * (n - 1) - i) for i in places], dim=dim)

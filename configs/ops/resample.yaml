# One dimension of an interpolation. The places are computed in floats, as PyTorch does. `scale` is
# the inputs for each output, where that is not the ratio of the sizes.
arguments:
  dim: {type: integer}
  size: {type: integer, least: 1}
  mode: {type: word, words: [nearest, nearest_exact, linear, linear_corners]}
  scale: {type: real, least: 0}
plain: false
steps:
  - n = shape(x)[dim]
  - scale = float32((n - 1) / max(size - 1, 1) if mode == 'linear_corners' else scale or n / size)
  - if size == n and scale == 1:
      - return x
  - if mode == 'nearest' or mode == 'nearest_exact':
      - shift = 0 if mode == 'nearest' else 0.5
      - return gather(x, [min(int(float32((i + shift) * scale)), n - 1) for i in range(size)], dim=dim)
  - shift = 0.5 if mode == 'linear' else 0
  - sources = [max(float32(float32((i + shift) * scale) - shift), 0) for i in range(size)]
  - lows = [min(int(source), n - 1) for source in sources]
  - beyond = by_channel([sources[i] - lows[i] for i in range(size)], trailing=rank(x) - dim - 1)
  - return gather(x, lows, dim=dim) * (1 - beyond) + gather(x, [min(low + 1, n - 1) for low in lows], dim=dim) * beyond

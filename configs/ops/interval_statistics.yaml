# The mean, deviation, maximum, minimum and slope of each channel: over the whole series, and over
# stretches that halve from level to level and overlap by half.
layer: true
arguments:
  levels: {type: integer, least: 1, most: 12, default: 1}
plain: false
steps:
  - require(rank(x) == 2, 'it needs a series of [channels, length], but gets', shape(x))
  - parts = []
  - for level in range(levels):
      - n = int(shape(x)[1] / pow(2, level))
      - if level == 0 or n > 3:
          - y = unfold(x, size=n, step=n // 2) if level else x
          - ramp = [(2 * t + 1 - n) / n for t in range(n)]
          - found = [mean(y, dims=[-1]), deviation(y, dims=[-1]), amax(y, dims=[-1]), -amax(-y, dims=[-1]), mean(y * ramp, dims=[-1])]
          - parts += [reshape(part, shape=[-1]) for part in found]
  - return concat(parts, dim=0)

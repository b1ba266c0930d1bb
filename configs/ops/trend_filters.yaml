# LITE's 17 fixed filters, on the sum of the channels: 6 for rises, 6 for falls and 5 for peaks.
layer: true
rank: 2
steps:
  - x = sum(x, dims=[-2])
  - rises = []
  - for n in [2, 4, 8, 16, 32, 64]:
      - taps = reshape([-1, 1] * (n // 2), shape=[1, 1, n])
      - rises += [conv(x, taps, padding=[n // 2 - 1], padding_end=[n // 2])]
  - peaks = []
  - for n in [1, 2, 4, 8, 16]:
      - bump = [min(i + 1, 2 * n - i) * min(i + 1, 2 * n - i) / (n * n) for i in range(2 * n)]
      - taps = [-tap for tap in bump] + [2 * tap for tap in bump] + [-tap for tap in bump]
      - peaks += [conv(x, reshape(taps, shape=[1, 1, 6 * n]), padding=[3 * n - 1], padding_end=[3 * n])]
  - rising = concat(rises, dim=-2)
  - return concat(rising, -rising, peaks, dim=-2)

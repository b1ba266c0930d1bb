# The features of MiniRocket (share), MultiRocket (runs), Hydra (winner) and dilated shapelets (match).
# The dilations grow evenly on a logarithmic scale, until a kernel spans the series.
layer: true
arguments:
  pooling: {type: word, words: [share, runs, winner, match], default: share}
  kernels: {type: integer, least: 1, most: 4096, default: 84}
  dilations: {type: integer, least: 1, most: 256, default: 32}
  thresholds: {type: integer, least: 1, most: 64, default: 1}
  kernel_size: {type: integer, least: 3, most: 63, default: 9}
variables:
  weight: {shape: '[dilations, kernels, shape(x)[0], kernel_size]', spread: 1, fitted: true}
  threshold: {shape: '[dilations, kernels, thresholds]', spread: 1, fitted: true}
plain: false
steps:
  - require(rank(x) == 2, 'it needs a series of [channels, length], but gets', shape(x))
  - require(kernel_size % 2 == 1, 'kernel_size must be odd')
  - length = shape(x)[1]
  - widest = max((length - 1) / (kernel_size - 1), 1)
  - steps = [int(pow(widest, i / max(dilations - 1, 1)) + 1e-9) for i in range(dilations)]
  - pads = [length < kernel_size or pooling == 'winner' or (pooling != 'match' and i % 2 == 0) for i in range(dilations)]
  - return pooled_kernels(x, weight, threshold, pooling=pooling, dilations=steps,
      paddings=[pads[i] * steps[i] * (kernel_size // 2) for i in range(dilations)])

layer: true
arguments:
  kind: {type: word, words: [avg, max], default: avg}
  output_size: {type: spatial, least: 1}
plain: false
steps:
  - n = len(output_size)
  - sizes = shape(x)[-n:]
  - require(rank(x) >= n, 'output_size has more sizes than its input', shape(x))
  - if size(output_size) == 1:
      - return mean(x, dims=range(-n, 0)) if kind == 'avg' else amax(x, dims=range(-n, 0))
  - if [sizes[i] % output_size[i] for i in range(n)] == [0] * n:
      - return x if sizes == output_size else pool(x, kind=kind, kernel_size=[sizes[i] // output_size[i] for i in range(n)])
  - for i in range(n):
      # The windows differ in length. The shorter ones repeat their last position, with a weight of 0.
      - dim = rank(x) - n + i
      - count = output_size[i]
      - starts = [p * sizes[i] // count for p in range(count)]
      - lengths = [-(-(p + 1) * sizes[i] // count) - starts[p] for p in range(count)]
      - width = sizes[i] // count + 2
      - taps = range(count * width)
      - places = [starts[t // width] + min(t % width, lengths[t // width] - 1) for t in taps]
      - windows = gather(x, reshape(places, shape=[count, width]), dim=dim)
      - weights = reshape([(t % width < lengths[t // width]) / lengths[t // width] for t in taps],
          shape=[count, width] + [1] * (n - 1 - i))
      - pooled = sum(windows * weights, dims=[dim + 1]) if kind == 'avg' else amax(windows, dims=[dim + 1])
      - x = reshape(pooled, shape=shape(x)[:dim] + [count] + shape(x)[dim + 1:])
  - return x

# Every form of PyTorch's and ONNX's pools, in one or two dimensions, by the plain ones.
arguments:
  kind: {type: word, words: [max, avg]}
  kernel_size: {type: integers, least: 1}
  stride: {type: integers, least: 1}
  padding: {type: integers, least: 0}
  padding_end: {type: integers, least: 0}
  dilation: {type: integers, least: 1}
  ceil_mode: {type: switch, default: false}
  count_include_pad: {type: switch, default: true}
plain: false
steps:
  - n = len(kernel_size)
  - require(n <= 2 and rank(x) >= n, 'only pools in 1 or 2 dimensions are supported')
  - stride = stride or kernel_size
  - dilation = dilation or [1] * n
  - require(kind == 'max' or size(dilation) == 1, 'an average pool has no dilation')
  - padding = padding or [0] * n
  - end = padding_end or padding
  - lead = shape(x)[:-n]
  - sizes = shape(x)[-n:]
  - x = reshape(x, shape=[-1] + sizes)
  - inner = []
  - for i in range(n):
      - room = sizes[i] + padding[i] + end[i] - (kernel_size[i] - 1) * dilation[i] - 1
      # With ceil_mode, a last window may overhang, if it starts within the input.
      - overhang = -room % stride[i] if ceil_mode and (room // stride[i] + 1) * stride[i] < sizes[i] + padding[i] else 0
      - is_plain = size(dilation) == 1 and end[i] + overhang == padding[i] and 2 * padding[i] <= kernel_size[i]
      - inner += [padding[i] if is_plain else 0]
      - if not is_plain:
          - x = constant_pad(x, dim=1 + i, before=padding[i], after=end[i] + overhang, value=-huge if kind == 'max' else 0)
  - if size(dilation) > 1:
      - for i in range(1, n + 1):
          - x = max_windows(x, dim=-i, size=kernel_size[-i], step=stride[-i], dilation=dilation[-i])
  - if size(dilation) == 1 and kind == 'max':
      - x = max_pool1d(x, kernel_size=kernel_size, stride=stride, padding=inner) if n == 1
          else max_pool2d(x, kernel_size=kernel_size, stride=stride, padding=inner)
  - if kind == 'avg':
      - x = avg_pool1d(x, kernel_size=kernel_size, stride=stride, padding=inner) if n == 1
          else avg_pool2d(x, kernel_size=kernel_size, stride=stride, padding=inner)
      - for i in range(n):
          - first = 0 if count_include_pad else padding[i]
          - last = padding[i] + sizes[i] + (end[i] if count_include_pad else 0)
          - counts = [min(p * stride[i] + kernel_size[i], last) - max(p * stride[i], first) for p in range(shape(x)[1 + i])]
          - if counts != [kernel_size[i]] * len(counts):
              - x = x * by_channel([kernel_size[i] / max(count, 1) for count in counts], trailing=n - 1 - i)
  - return reshape(x, shape=lead + shape(x)[1:])

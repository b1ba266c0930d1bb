# The primitive `convolution`, for an input with leading dimensions too.
arguments:
  stride: {type: integers, least: 1}
  padding: {type: integers, least: 0}
  padding_end: {type: integers, least: 0}
  dilation: {type: integers, least: 1}
  groups: {type: integer, least: 1, default: 1}
variables: {weight: , bias: }
plain: false
steps:
  - n = rank(weight) - 2
  - require(n == 1 or n == 2, 'only convolutions in 1 or 2 dimensions are supported')
  - require(rank(x) > n, 'a weight of', shape(weight), 'does not suit an input of', shape(x))
  - stride = stride or [1] * n
  - dilation = dilation or [1] * n
  - padding = padding or [0] * n
  - end = padding_end or padding
  - lead = shape(x)[:-n - 1]
  - if size(lead) == 1:
      - return convolution(x, weight, bias, stride=stride, padding=padding, padding_end=end, dilation=dilation, groups=groups)
  # The leading dimensions become lines of an image.
  - x = permute(reshape(x, shape=[-1] + shape(x)[-n - 1:]), order=[1, 0] + range(2, n + 2))
  - if n == 1:
      - y = convolution(x, reshape(weight, shape=shape(weight)[:2] + [1, -1]), bias, groups=groups,
          stride=[1] + stride, padding=[0] + padding, padding_end=[0] + end, dilation=[1] + dilation)
  - if n == 2:
      # Each image is padded to whole strides, and the outputs that lie between two are dropped.
      - height = shape(x)[2] + padding[0] + end[0]
      - reach = (shape(weight)[2] - 1) * dilation[0]
      - require(height > reach, 'its kernel spans', reach + 1, 'positions, but its input has', height)
      - lines = (height + stride[0] - 1) // stride[0]
      - x = constant_pad(x, dim=2, before=padding[0], after=end[0] + lines * stride[0] - height)
      - y = convolution(reshape(x, shape=[shape(x)[0], -1, shape(x)[3]]), weight, bias, groups=groups,
          stride=stride, padding=[0, padding[1]], padding_end=[reach, end[1]], dilation=dilation)
      - y = reshape(y, shape=[shape(y)[0], size(lead), lines, -1])
      - y = slice(y, dim=2, length=(height - reach - 1) // stride[0] + 1)
  - y = permute(y, order=[1, 0] + range(2, n + 2))
  - return reshape(y, shape=lead + shape(y)[1:])

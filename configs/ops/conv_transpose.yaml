# A convolution, with the kernel mirrored, of the input with zeros between its positions.
arguments:
  stride: {type: integers, least: 1}
  padding: {type: integers, least: 0}
  output_padding: {type: integers, least: 0}
  dilation: {type: integers, least: 1}
  groups: {type: integer, least: 1, default: 1}
variables: {weight: , bias: }
plain: false
steps:
  - n = rank(weight) - 2
  - require(rank(x) > n and shape(x)[-n - 1] == shape(weight)[0] and shape(weight)[0] % groups == 0,
      'a weight of', shape(weight), 'in', groups, 'groups does not suit an input of', shape(x))
  - for i in range(n):
      - dim = rank(x) - n + i
      - before = shape(x)[:dim]
      - after = shape(x)[dim + 1:]
      - x = constant_pad(reshape(x, shape=before + [-1, 1] + after), dim=dim + 1, after=stride[i] - 1)
      - x = reshape(x, shape=before + [-1] + after)
      - weight = flip(weight, dim=2 + i)
  - for i in range(n):
      - edge = (shape(weight)[2 + i] - 1) * dilation[i] - padding[i]
      - x = constant_pad(x, dim=i - n, before=edge, after=edge + output_padding[i] - stride[i] + 1)
  - kernel = shape(weight)[2:]
  - weight = permute(reshape(weight, shape=[groups, -1, shape(weight)[1], size(kernel)]), order=[0, 2, 1, 3])
  - return conv(x, reshape(weight, shape=[-1, shape(weight)[2]] + kernel), bias, dilation=dilation, groups=groups)

layer: true
arguments:
  out_channels: {type: integer, least: 1}
  kernel_size: {type: spatial, least: 1, most: 65536}
  stride: {type: spatial, least: 1, most: 65536, default: 1}
  padding: {type: spatial, least: 0, most: 65536, default: 0}
  output_padding: {type: spatial, least: 0, most: 65536, default: 0}
  dilation: {type: spatial, least: 1, most: 65536, default: 1}
  groups: {type: integer, least: 1, default: 1}
  bias: {type: switch, default: true}
variables:
  weight:
    shape: '[shape(x)[0], out_channels // groups] + kernel_size'
    spread: 1 / root(out_channels / groups * size(kernel_size))
  bias: {if: bias, shape: '[out_channels]', spread: 1 / root(out_channels / groups * size(kernel_size))}
rank: 3
steps:
  - return conv_transpose(x, weight, bias,
      stride=stride, padding=padding, output_padding=output_padding, dilation=dilation, groups=groups)

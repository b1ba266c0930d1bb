# Blocks that every model may use. An argument whose default is null must be given.
conv1d_bn_relu:
  arguments: {out_channels: null, kernel_size: null, stride: 1, padding: $kernel_size / 2, groups: 1}
  layers:
    - op: conv1d
      <<: &convolution
        out_channels: $out_channels
        kernel_size: $kernel_size
        stride: $stride
        padding: $padding
        groups: $groups
    - batch_norm
    - relu

conv2d_bn_relu:
  arguments:
    {out_channels: null, kernel_size: null, stride: 1, padding: $kernel_size / 2, groups: 1, bias: true}
  layers:
    - {op: conv2d, <<: *convolution, bias: $bias}
    - batch_norm
    - relu

linear_bn_relu:
  arguments: {out_features: null}
  layers: [{op: linear, out_features: $out_features}, batch_norm, relu]

# A depthwise convolution and a pointwise one, as in MobileNet.
separable2d:
  arguments: {out_channels: null, stride: 1, bias: true}
  layers:
    - op: conv2d_bn_relu
      out_channels: $channels
      kernel_size: 3
      stride: $stride
      groups: $channels
      bias: $bias
    - {op: conv2d_bn_relu, out_channels: $out_channels, kernel_size: 1, bias: $bias}

# Wang, Yan and Oates's residual block. `shortcut` is a list of layers.
resnet_block:
  arguments:
    out_channels: null
    shortcut: [{op: conv1d, out_channels: $out_channels, kernel_size: 1}, batch_norm]
  layers:
    - op: add
      branches:
        - - {op: conv1d_bn_relu, out_channels: $out_channels, kernel_size: 8, padding: same}
          - {op: conv1d_bn_relu, out_channels: $out_channels, kernel_size: 5}
          - {op: conv1d, out_channels: $out_channels, kernel_size: 3, padding: 1}
          - batch_norm
        - $shortcut
    - relu

# InceptionTime's module, which gives 128 channels.
inception_module:
  layers:
    - op: concat
      branches:
        - - {op: conv1d, out_channels: 32, kernel_size: 1, bias: false}
          - op: concat
            branches:
              - [{op: conv1d, out_channels: 32, kernel_size: 40, padding: same, bias: false}]
              - [{op: conv1d, out_channels: 32, kernel_size: 20, padding: same, bias: false}]
              - [{op: conv1d, out_channels: 32, kernel_size: 10, padding: same, bias: false}]
        - - {op: max_pool1d, kernel_size: 3, stride: 1, padding: 1}
          - {op: conv1d, out_channels: 32, kernel_size: 1, bias: false}
    - batch_norm
    - relu

# Keeps the length, by repeating the first and last values.
moving_average:
  arguments: {kernel_size: null}
  layers:
    - {op: pad, padding: [($kernel_size - 1) / 2, $kernel_size / 2], mode: replicate}
    - {op: avg_pool1d, kernel_size: $kernel_size, stride: 1}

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

# Keeps the shape, and widens what a position sees by `dilation` at either side.
dilated_residual:
  arguments: {dilation: null}
  layers:
    - op: residual
      layers:
        - {op: conv1d, out_channels: $channels, kernel_size: 3, dilation: $dilation, padding: same}
        - batch_norm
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

# The two blocks of ResNet-18, with torchvision's names. The second halves the size and doubles the channels.
basic_block:
  arguments: {called: null, out_channels: $channels, stride: 1, downsample: []}
  layers:
    - op: residual
      name: $called
      downsample: $downsample
      layers:
        - {op: conv2d, name: conv1, out_channels: $out_channels, kernel_size: 3, stride: $stride, padding: 1, bias: false}
        - {op: batch_norm, name: bn1}
        - relu
        - {op: conv2d, name: conv2, out_channels: $channels, kernel_size: 3, padding: 1, bias: false}
        - {op: batch_norm, name: bn2}
    - relu

halving_block:
  arguments: {called: null}
  layers:
    - op: basic_block
      called: $called
      out_channels: 2 * $channels
      stride: 2
      downsample: [{op: conv2d, out_channels: 2 * $channels, kernel_size: 1, stride: 2, bias: false}, batch_norm]

# A TCN's block. An output sees its own step and earlier ones alone.
temporal_block:
  arguments: {out_channels: 32, kernel_size: 5, dilation: 1, downsample: []}
  layers:
    - op: residual
      downsample: $downsample
      layers:
        - &causal {op: conv1d, out_channels: $out_channels, kernel_size: $kernel_size, dilation: $dilation, padding: causal}
        - batch_norm
        - relu
        - *causal
        - batch_norm
    - relu

separable1d:
  arguments: {out_channels: null, kernel_size: null, dilation: 1}
  layers:
    - {op: conv1d, out_channels: $channels, groups: $channels, kernel_size: $kernel_size, dilation: $dilation, padding: same, bias: false}
    - {op: conv1d, out_channels: $out_channels, kernel_size: 1, bias: false}
    - batch_norm
    - relu

# PatchTST's block, on [channels, patches, features]. Its batch norms are by feature.
patch_encoder:
  arguments: {features: 16, num_heads: 4, width: 128, p: 0.3}
  layers:
    - {op: residual, layers: [{op: attention, num_heads: $num_heads}, &drop {op: dropout, p: $p}]}
    - &features_first {op: permute, order: [2, 0, 1]}
    - batch_norm
    - &features_last {op: permute, order: [1, 2, 0]}
    - op: residual
      layers: [{op: linear, out_features: $width}, gelu, *drop, {op: linear, out_features: $features}, *drop]
    - *features_first
    - batch_norm
    - *features_last

# A convolution, a batch norm and a ReLU, with the padding and eps of Keras.
keras_conv2d:
  arguments: {out_channels: null, kernel_size: null, stride: 1, groups: 1}
  layers:
    - {op: conv2d, out_channels: $out_channels, kernel_size: $kernel_size, stride: $stride, groups: $groups, padding: same}
    - {op: batch_norm, eps: 0.001}
    - relu

keras_linear:
  arguments: {out_features: null}
  layers: [{op: linear, out_features: $out_features}, {op: batch_norm, eps: 0.001}, relu]

keras_separable2d:
  arguments: {out_channels: null, stride: 1}
  layers:
    - {op: keras_conv2d, out_channels: $channels, kernel_size: 3, stride: $stride, groups: $channels}
    - {op: keras_conv2d, out_channels: $out_channels, kernel_size: 1}

# Reversible instance normalisation: `layers` get each channel standardized, and what they give gets
# its deviation and mean back.
revin:
  arguments: {layers: null}
  layers:
    - op: plus
      branches:
        - - op: multiply
            branches:
              - [{op: standardize, dims: [-1]}, {op: sequence, layers: $layers}]
              - [{op: deviation, dims: [-1]}]
        - [{op: mean, dims: [-1]}]

sequence:
  arguments: {layers: null}
  layers: $layers

# The logarithm of the power in each bin, over Hann windows that overlap by half, as in Welch's method.
spectrum:
  arguments: {size: null}
  layers:
    - {op: unfold, size: $size, step: $size / 2 + 1}
    - {op: fourier, bins: 257, hann: true}
    - log_power

# A table's inputs, scaled robustly, and its numbers again by their bins.
binned_inputs:
  arguments: {bins: 16}
  layers:
    - flatten
    - op: concat
      branches:
        - [robust_scale]
        - [{op: richest_inputs, count: $numbers}, {op: piecewise_linear, bins: $bins}, flatten]

linear_relu_dropout:
  arguments: {out_features: null, p: 0.1}
  layers: [{op: linear, out_features: $out_features}, relu, {op: dropout, p: $p}]

linear_mish_dropout:
  arguments: {out_features: null, p: 0.1}
  layers: [{op: linear, out_features: $out_features}, mish, {op: dropout, p: $p}]

# The models that `trainhost check-plugin` trains. Each may give:
#   shape        of a sample; [4]
#   answers      its classes or targets; 3
#   layers       those of config.yaml
#   task         classification
#   training     keys over those of config.yaml
#   parts        the samples of each batch that an update accumulates; [5]
#   weight_bits  quantizes it
#   spread       the inputs' deviation; 1
#   whole_inputs rounds them
#
# expected.safetensors has these for each case of `values`, from PyTorch in float64:
#   input, target   the one batch
#   start, end      all variables, in the program's order, before and after three updates
#   change          what the first update adds to each parameter
#   output          of inference, at the start
#   loss, norm      each update's sum of losses, and gradient norm
#   gradient        the first update's, of the parameters that learn
#   statistics      the buffers, once that gradient is computed
#   slots           the optimizer's state at the end
# To make it again: ./dev exec python -m tests.oracle.conformance
values:
  linear:
    layers: [linear]
  linear, without a bias:
    layers: [{op: linear, out_features: 6, bias: false}, linear]
  flatten:
    shape: [2, 5]
    layers: [&hidden {op: linear, out_features: 6}, flatten, linear]
  relu:
    layers: [*hidden, relu, linear]
  relu6:
    layers: [*hidden, relu6, linear]
    spread: 8
    training: {learning_rate: 0.002}
  leaky_relu:
    layers: [*hidden, {op: leaky_relu, negative_slope: 0.2}, linear]
  elu:
    layers: [*hidden, {op: elu, alpha: 0.7}, linear]
  gelu:
    layers: [*hidden, gelu, linear]
  silu:
    layers: [*hidden, silu, linear]
  hardswish:
    layers: [*hidden, hardswish, linear]
    spread: 8
    training: {learning_rate: 0.002}
  softplus:
    layers: [*hidden, softplus, linear]
  tanh:
    layers: [*hidden, tanh, linear]
  sigmoid:
    layers: [*hidden, sigmoid, linear]
  dropout:
    layers: [*hidden, {op: dropout, p: 0.3}, linear]
  dropout, accumulated:
    layers: [*hidden, {op: dropout, p: 0.3}, linear]
    parts: [3, 2]
  conv1d:
    shape: [2, 9]
    layers: [&conv1d {op: conv1d, out_channels: 4, kernel_size: 3}, *conv1d, flatten, linear]
  conv1d, strided and grouped:
    shape: [2, 13]
    layers: [*conv1d,
      {op: conv1d, out_channels: 6, kernel_size: 3, stride: 2, padding: 2, dilation: 2, groups: 2, bias: false}, flatten, linear]
  conv1d, extra_padding:
    shape: [2, 9]
    layers: [*conv1d, {op: conv1d, out_channels: 2, kernel_size: 4, padding: same}, flatten, linear]
  conv2d:
    shape: [2, 5, 6]
    layers: [&conv2d {op: conv2d, out_channels: 4, kernel_size: [2, 3]}, *conv2d, flatten, linear]
  conv2d, strided and grouped:
    shape: [2, 7, 7]
    layers: [*conv2d,
      {op: conv2d, out_channels: 4, kernel_size: [3, 2], stride: [2, 1], padding: [1, 0], dilation: [1, 2], groups: 4}, flatten, linear]
  conv2d, extra_padding:
    shape: [2, 4, 5]
    layers: [*conv2d, {op: conv2d, out_channels: 2, kernel_size: 2, padding: same}, flatten, linear]
  max_pool1d:
    shape: [2, 11]
    layers: [*conv1d, {op: max_pool1d, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
  avg_pool1d:
    shape: [2, 11]
    layers: [*conv1d, {op: avg_pool1d, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
  max_pool2d:
    shape: [2, 6, 7]
    layers: [*conv2d, {op: max_pool2d, kernel_size: [3, 2], stride: 2, padding: [1, 0]}, flatten, linear]
  avg_pool2d:
    shape: [2, 6, 7]
    layers: [*conv2d, {op: avg_pool2d, kernel_size: [3, 2], stride: 2, padding: [1, 0]}, flatten, linear]
  global_avg_pool:
    shape: [2, 9]
    layers: [*conv1d, global_avg_pool, linear]
  global_max_pool:
    shape: [2, 9]
    layers: [*conv1d, global_max_pool, linear]
  batch_norm:
    layers: [*hidden, {op: batch_norm, eps: 0.01, momentum: 0.3}, linear]
  batch_norm, of series:
    shape: [2, 9]
    layers: [*conv1d, batch_norm, flatten, linear]
  batch_norm, of images:
    shape: [2, 4, 5]
    layers: [*conv2d, batch_norm, flatten, linear]
  layer_norm:
    shape: [3, 4]
    layers: [*hidden, {op: layer_norm, eps: 0.01}, flatten, linear]
  attention:
    shape: [3, 4]
    layers: [*hidden, {op: attention, num_heads: 2}, flatten, linear]
  position_embedding:
    shape: [3, 4]
    layers: [*hidden, position_embedding, flatten, linear]
  transpose:
    shape: [3, 4]
    layers: [*hidden, transpose, flatten, linear]
  lstm:
    shape: [2, 7]
    layers: [*conv1d, {op: lstm, hidden_size: 3}, linear]
  lstm, stacked and bidirectional:
    shape: [2, 6]
    layers: [*conv1d,
      {op: lstm, hidden_size: 3, num_layers: 2, bidirectional: true, return_sequences: true}, flatten, linear]
  gru:
    shape: [2, 7]
    layers: [*conv1d, {op: gru, hidden_size: 3}, linear]
  gru, stacked and bidirectional:
    shape: [2, 6]
    layers: [*conv1d,
      {op: gru, hidden_size: 3, num_layers: 2, bidirectional: true, return_sequences: true}, flatten, linear]
  upsample, nearest:
    shape: [2, 6]
    layers: [*conv1d, {op: upsample, size: 7}, flatten, linear]
  upsample, linear:
    shape: [2, 6]
    layers: [*conv1d, {op: upsample, size: 7, mode: linear}, flatten, linear]
  upsample, bilinear:
    shape: [2, 3, 5]
    layers: [*conv2d, {op: upsample, size: [3, 5], mode: bilinear}, flatten, linear]
  pad, constant:
    shape: [2, 6]
    layers: [*conv1d, {op: pad, padding: [1, 2]}, flatten, linear]
  pad, replicate:
    shape: [2, 6]
    layers: [*conv1d, {op: pad, padding: [1, 2], mode: replicate}, flatten, linear]
  reshape:
    layers: [*hidden, {op: reshape, shape: [3, 2]}, *hidden, flatten, linear]
  add:
    layers: [*hidden, {op: add, branches: [[], [*hidden]]}, linear]
  subtract:
    layers: [*hidden, {op: subtract, branches: [[], [*hidden]]}, linear]
  concat:
    shape: [2, 9]
    layers: [*conv1d, {op: concat, branches: [[], [{op: conv1d, out_channels: 2, kernel_size: 1}], []]}, flatten, linear]
  concat, along the length:
    shape: [2, 7]
    layers: [*conv1d, {op: concat, dim: 1, branches: [[], [*conv1d]]}, flatten, linear]
  attention, causal with dropout:
    shape: [3, 4]
    layers: [*hidden, {op: attention, num_heads: 2, causal: true, dropout: 0.3}, flatten, linear]
  scaled_dot_product_attention, causal:
    shape: [2, 3, 4]
    layers: [{op: scaled_dot_product_attention, causal: true, branches: [[*hidden], [*hidden], [linear]]}, flatten, linear]
  scaled_dot_product_attention, masked:
    shape: [2, 3, 4]
    layers: [{op: scaled_dot_product_attention, branches: [[*hidden], [*hidden], [linear], [linear, {op: slice, length: 1}]]},
      flatten, linear]
  softmax:
    shape: [3, 4]
    layers: [*hidden, {op: softmax, dim: 0}, flatten, linear]
  mean:
    shape: [2, 3, 4]
    layers: [*hidden, {op: mean, dims: [0, 2]}, flatten, linear]
  constant_pad:
    shape: [3, 4]
    layers: [*hidden, {op: constant_pad, dim: 0, before: 1, after: 2, value: 0.5}, flatten, linear]
  group_norm:
    shape: [2, 7]
    layers: [*conv1d, {op: group_norm, num_groups: 2}, flatten, linear]
  instance_norm:
    shape: [2, 7]
    layers: [*conv1d, {op: instance_norm, affine: true}, flatten, linear]
  conv_transpose1d:
    shape: [2, 6]
    layers: [*conv1d,
      {op: conv_transpose1d, out_channels: 2, kernel_size: 3, stride: 2, padding: 1, output_padding: 1, groups: 2}, flatten, linear]
  conv_transpose2d:
    shape: [2, 3, 5]
    layers: [*conv2d, {op: conv_transpose2d, out_channels: 2, kernel_size: [2, 3], stride: [2, 1], dilation: [1, 2]}, flatten, linear]
  fake_quantize, 8 bits:
    layers: [*hidden, relu, linear]
    weight_bits: 8
  fake_quantize, 4 bits:
    shape: [2, 7]
    layers: [*conv1d, relu, flatten, linear]
    weight_bits: 4

  label_smoothing:
    training: {label_smoothing: 0.2}
  mse:
    task: regression
    training: {loss: mse}
  mae:
    task: regression
    training: {loss: mae}
  huber:
    task: regression
    training: {loss: huber, huber_delta: 0.7}
  gaussian_nll:
    task: regression
    training: {loss: gaussian_nll}
  quantile:
    task: regression
    training: {loss: quantile, quantiles: [0.1, 0.5, 0.8]}
  binary_cross_entropy:
    task: multilabel_classification
    training: {loss: binary_cross_entropy}
  binary_cross_entropy, smoothed:
    task: multilabel_classification
    training: {loss: binary_cross_entropy, label_smoothing: 0.2}
  step_cross_entropy:
    task: sequence_labeling
    shape: [2, 5]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1}]
  step_cross_entropy, smoothed:
    task: sequence_labeling
    shape: [2, 5]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1}]
    training: {label_smoothing: 0.2}
  members:
    training: {ensemble_size: 2}
  penalty:
    training: {lambda_reg: 0.01}

  sgd, nesterov:
    training: {optimizer: sgd_nesterov}
  adam:
    training: {optimizer: adam, betas: [0.8, 0.9], optimizer_eps: 0.001}
  adamw:
    training: {optimizer: adamw, weight_decay: 0.3, optimizer_eps: 0.001}
  rmsprop:
    training: {optimizer: rmsprop, rmsprop_alpha: 0.8}
  ema_decay:
    training: {ema_decay: 0.6}

  accumulation:
    parts: [3, 1, 2]
  clip_norm:
    training: {grad_clip_norm: 0.1}
  clip_value:
    training: {grad_clip_value: 0.05}
  groups' rates:
    training: {lr_scales: {"0": 0.25}}
  a frozen group:
    training: {freeze: ["0"]}
  frozen statistics:
    layers: [*hidden, batch_norm, linear]
    training: {freeze: ["1"]}

# Cases past the tiles that kernels work in, which are 16 to 256 long. Most sizes are odd, so that a
# tail is left after any whole tiles, and a few are whole tiles, for which kernels have other paths.
# Each op has small layers around it that most plugins have, and one before it shows its input's
# gradient. They train for four updates: on `parts`, on the last `short_batch` samples, and again.
#
# Their inputs, targets and first weights are drawn from `seed`, the first one that keeps training
# clear of the kinks of ReLUs, maxima and losses. A tensor of more than 64 elements is stored as 64
# sums. `gradient` and `statistics` are of two updates, and `layer N` is that layer's first output.
training_of_sizes: {learning_rate: 0.0004}  # at more, a wide layer has nothing left to learn at once
sizes:
  linear, 35 to 19:
    shape: [35]
    layers: [{op: linear, out_features: 19}, linear]
    parts: [7]
    short_batch: 2
  linear, 71 to 67:
    shape: [71]
    layers: [{op: linear, out_features: 67}, {op: linear, out_features: 37}, linear]
    parts: [37]
    short_batch: 5
  linear, 301 to 263:
    shape: [301]
    layers: [{op: linear, out_features: 263}, linear]
    parts: [19]
    short_batch: 3
  linear, 7 to 263:
    shape: [5]
    layers: [{op: linear, out_features: 7}, {op: linear, out_features: 263}, linear]
    parts: [19]
    short_batch: 3
  linear, 4099 inputs:
    shape: [4099]
    layers: [{op: linear, out_features: 5}, linear]
    parts: [9]
    short_batch: 2
  linear, whole tiles:
    shape: [128]
    layers: [{op: linear, out_features: 64}, {op: linear, out_features: 128}, linear]
    parts: [64]
    short_batch: 32
    answers: 16
  linear, a batch of 261:
    shape: [9]
    layers: [{op: linear, out_features: 11}, linear]
    parts: [261]
    short_batch: 131
  linear, batches of 1031 and 1:
    shape: [5]
    layers: [{op: linear, out_features: 7}, linear]
    parts: [1031]
    short_batch: 1
  linear, accumulated:
    shape: [19]
    layers: [{op: linear, out_features: 21}, linear]
    parts: [37, 37, 6]
    short_batch: 3
  linear, of 67 rows:
    shape: [67, 19]
    layers: [{op: linear, out_features: 21}, {op: linear, out_features: 5}, flatten, linear]
    parts: [9]
    short_batch: 2
  relu, 263 features:
    shape: [9]
    layers: [{op: linear, out_features: 263}, relu, linear]
    parts: [37]
    short_batch: 5
  tanh, 263 features:
    shape: [9]
    layers: [{op: linear, out_features: 263}, tanh, linear]
    parts: [37]
    short_batch: 5
  gelu, 263 features:
    shape: [9]
    layers: [{op: linear, out_features: 263}, gelu, linear]
    parts: [37]
    short_batch: 5
  dropout, 263 features:
    shape: [9]
    layers: [{op: linear, out_features: 263}, {op: dropout, p: 0.3}, linear]
    parts: [37, 33]
    short_batch: 5

  conv1d, 19 to 35 channels:
    shape: [3, 37]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 3},
      {op: conv1d, out_channels: 35, kernel_size: 5, padding: 2}, flatten, linear]
    parts: [7]
    short_batch: 2
  conv1d, 67 to 131 channels:
    shape: [3, 11]
    layers: [{op: conv1d, out_channels: 67, kernel_size: 1}, {op: conv1d, out_channels: 131, kernel_size: 3}, flatten, linear]
    parts: [5]
    short_batch: 2
  conv1d, 263 channels:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 263, kernel_size: 3}, {op: conv1d, out_channels: 5, kernel_size: 3}, flatten, linear]
    parts: [5]
    short_batch: 2
  conv1d, whole tiles:
    shape: [8, 64]
    layers: [{op: conv1d, out_channels: 32, kernel_size: 3, padding: 1},
      {op: conv1d, out_channels: 64, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
    parts: [16]
    short_batch: 8
  conv1d, 1031 long:
    shape: [1, 1031]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 7, padding: 3},
      {op: conv1d, out_channels: 5, kernel_size: 5, stride: 2, padding: 2}, flatten, linear]
    parts: [5]
    short_batch: 2
  conv1d, 4099 long:
    shape: [1, 4099]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 5, stride: 2},
      {op: conv1d, out_channels: 1, kernel_size: 3, stride: 2}, flatten, linear]
    parts: [3]
    short_batch: 1
  conv1d, a kernel of 39:
    shape: [3, 131]
    layers: [{op: conv1d, out_channels: 5, kernel_size: 3, dilation: 9},
      {op: conv1d, out_channels: 7, kernel_size: 39, stride: 3, padding: 19}, flatten, linear]
    parts: [5]
    short_batch: 2
  conv1d, a batch of 261:
    shape: [3, 9]
    layers: [{op: conv1d, out_channels: 5, kernel_size: 3},
      {op: conv1d, out_channels: 7, kernel_size: 3, stride: 2}, flatten, linear]
    parts: [261]
    short_batch: 67
  conv1d, depthwise:
    shape: [3, 71]
    layers: [{op: conv1d, out_channels: 35, kernel_size: 1},
      {op: conv1d, out_channels: 35, kernel_size: 5, padding: 2, groups: 35}, flatten, linear]
    parts: [7]
    short_batch: 2
  conv1d, 3 groups of 19:
    shape: [3, 19]
    layers: [{op: conv1d, out_channels: 57, kernel_size: 1},
      {op: conv1d, out_channels: 51, kernel_size: 3, groups: 3}, flatten, linear]
    parts: [7]
    short_batch: 2
  conv2d, 19 to 35 channels:
    shape: [3, 11, 13]
    layers: [{op: conv2d, out_channels: 19, kernel_size: 3, padding: 1},
      {op: conv2d, out_channels: 35, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
    parts: [7]
    short_batch: 2
  conv2d, 263 to 67 channels:
    shape: [3, 4, 5]
    layers: [{op: conv2d, out_channels: 263, kernel_size: 1},
      {op: conv2d, out_channels: 67, kernel_size: 1}, {op: conv2d, out_channels: 5, kernel_size: 3}, flatten, linear]
    parts: [5]
    short_batch: 2
  conv2d, whole tiles:
    shape: [8, 8, 8]
    layers: [{op: conv2d, out_channels: 32, kernel_size: 1},
      {op: conv2d, out_channels: 64, kernel_size: 3, padding: 1}, flatten, linear]
    parts: [16]
    short_batch: 8
  conv2d, 67 by 131:
    shape: [1, 67, 131]
    layers: [{op: conv2d, out_channels: 3, kernel_size: 3, padding: 1},
      {op: conv2d, out_channels: 3, kernel_size: [5, 3], stride: 2}, flatten, linear]
    parts: [3]
    short_batch: 1
  conv2d, a batch of 261:
    shape: [1, 5, 6]
    layers: [{op: conv2d, out_channels: 3, kernel_size: 2}, {op: conv2d, out_channels: 5, kernel_size: 3}, flatten, linear]
    parts: [261]
    short_batch: 67
  conv2d, depthwise:
    shape: [3, 19, 35]
    layers: [{op: conv2d, out_channels: 35, kernel_size: 1},
      {op: conv2d, out_channels: 35, kernel_size: 3, stride: 2, padding: 1, groups: 35}, flatten, linear]
    parts: [5]
    short_batch: 2
  conv2d, 263 depthwise:
    shape: [3, 5, 5]
    layers: [{op: conv2d, out_channels: 263, kernel_size: 1},
      {op: conv2d, out_channels: 263, kernel_size: 3, groups: 263}, flatten, linear]
    parts: [5]
    short_batch: 2

  batch_norm, 263 features:
    shape: [9]
    layers: [{op: linear, out_features: 263}, batch_norm, linear]
    parts: [37]
    short_batch: 11
  batch_norm, a batch of 261:
    shape: [9]
    layers: [{op: linear, out_features: 7}, batch_norm, linear]
    parts: [261]
    short_batch: 67
  batch_norm, 35 channels:
    shape: [3, 37]
    layers: [{op: conv1d, out_channels: 35, kernel_size: 3}, batch_norm, flatten, linear]
    parts: [7]
    short_batch: 2
  batch_norm, 1031 long:
    shape: [3, 1031]
    layers: [batch_norm, {op: conv1d, out_channels: 3, kernel_size: 1}, batch_norm, flatten, linear]
    parts: [5]
    short_batch: 1
  batch_norm, of 19 by 35 images:
    shape: [3, 19, 35]
    layers: [{op: conv2d, out_channels: 19, kernel_size: 1}, batch_norm, flatten, linear]
    parts: [5]
    short_batch: 2
  layer_norm, 263 features:
    shape: [5, 9]
    layers: [{op: linear, out_features: 263}, layer_norm, flatten, linear]
    parts: [7]
    short_batch: 2
  layer_norm, 67 rows:
    shape: [67, 5]
    layers: [{op: linear, out_features: 19}, layer_norm, flatten, linear]
    parts: [19]
    short_batch: 3

  max_pool1d, 1031 long:
    training: {learning_rate: 0.00004}
    shape: [3, 1031]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1},
      {op: max_pool1d, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
    parts: [3]
    short_batch: 1
  max_pool1d, 67 channels:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 67, kernel_size: 1},
      {op: max_pool1d, kernel_size: 2, stride: 2, padding: 0}, flatten, linear]
    parts: [37]
    short_batch: 5
  max_pool2d, 35 by 67:
    training: {learning_rate: 0.00004}
    shape: [3, 35, 67]
    layers: [{op: conv2d, out_channels: 3, kernel_size: 1},
      {op: max_pool2d, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
    parts: [3]
    short_batch: 1
  max_pool2d, 67 channels:
    shape: [3, 5, 4]
    layers: [{op: conv2d, out_channels: 67, kernel_size: 1},
      {op: max_pool2d, kernel_size: 2, stride: 2, padding: 0}, flatten, linear]
    parts: [19]
    short_batch: 3
  global_max_pool, 1031 long:
    shape: [3, 1031]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 1}, global_max_pool, linear]
    parts: [5]
    short_batch: 2
  global_max_pool, 263 channels:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 263, kernel_size: 1}, global_max_pool, linear]
    parts: [37]
    short_batch: 5
  avg_pool1d, 1031 long:
    shape: [3, 1031]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1},
      {op: avg_pool1d, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
    parts: [3]
    short_batch: 1
  avg_pool1d, 67 channels:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 67, kernel_size: 1},
      {op: avg_pool1d, kernel_size: 2, stride: 2, padding: 0}, flatten, linear]
    parts: [37]
    short_batch: 5
  avg_pool2d, 35 by 67:
    shape: [3, 35, 67]
    layers: [{op: conv2d, out_channels: 3, kernel_size: 1},
      {op: avg_pool2d, kernel_size: 3, stride: 2, padding: 1}, flatten, linear]
    parts: [3]
    short_batch: 1
  avg_pool2d, 67 channels:
    shape: [3, 5, 4]
    layers: [{op: conv2d, out_channels: 67, kernel_size: 1},
      {op: avg_pool2d, kernel_size: 2, stride: 2, padding: 0}, flatten, linear]
    parts: [19]
    short_batch: 3
  global_avg_pool, 1031 long:
    shape: [3, 1031]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 1}, global_avg_pool, linear]
    parts: [5]
    short_batch: 2
  global_avg_pool, 263 channels:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 263, kernel_size: 1}, global_avg_pool, linear]
    parts: [37]
    short_batch: 5
  convolution blocks:
    shape: [3, 131]
    layers: [batch_norm, {op: conv1d, out_channels: 9, kernel_size: 5, stride: 2, padding: 2}, batch_norm, relu,
      {op: conv1d, out_channels: 19, kernel_size: 3, stride: 2, padding: 1}, batch_norm, relu, global_avg_pool, linear]
    parts: [19]
    short_batch: 3

  lstm, 67 units:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 35, kernel_size: 1}, {op: lstm, hidden_size: 67, bidirectional: true}, linear]
    parts: [37]
    short_batch: 5
  lstm, 131 steps:
    shape: [3, 131]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1}, {op: lstm, hidden_size: 5, return_sequences: true}, flatten, linear]
    parts: [3]
    short_batch: 1
  gru, 67 units:
    shape: [3, 7]
    layers: [{op: conv1d, out_channels: 35, kernel_size: 1}, {op: gru, hidden_size: 67, bidirectional: true}, linear]
    parts: [37]
    short_batch: 5
  gru, 131 steps:
    shape: [3, 131]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1}, {op: gru, hidden_size: 5, return_sequences: true}, flatten, linear]
    parts: [3]
    short_batch: 1
  attention, 131 positions:
    shape: [131, 5]
    layers: [{op: linear, out_features: 10}, {op: attention, num_heads: 2}, flatten, linear]
    parts: [3]
    short_batch: 1
  attention, 3 heads of 35:
    shape: [7, 5]
    layers: [{op: linear, out_features: 105}, {op: attention, num_heads: 3}, flatten, linear]
    parts: [19]
    short_batch: 3
  attention, whole tiles:
    shape: [64, 5]
    layers: [{op: linear, out_features: 64}, {op: attention, num_heads: 2}, flatten, linear]
    parts: [4]
    short_batch: 2
  transpose, 67 by 35:
    shape: [67, 5]
    layers: [{op: linear, out_features: 35}, position_embedding, transpose, flatten, linear]
    parts: [7]
    short_batch: 2
  upsample, to 263:
    shape: [3, 131]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 1}, {op: upsample, size: 263}, flatten, linear]
    parts: [5]
    short_batch: 2
  add, 35 channels:
    shape: [3, 37]
    layers: [{op: conv1d, out_channels: 35, kernel_size: 1},
      {op: add, branches: [[], [{op: conv1d, out_channels: 35, kernel_size: 1}]]}, flatten, linear]
    parts: [7]
    short_batch: 2
  concat, 19 and 35 channels:
    shape: [3, 37]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 1},
      {op: concat, branches: [[], [{op: conv1d, out_channels: 35, kernel_size: 1}]]}, flatten, linear]
    parts: [7]
    short_batch: 2

  cross_entropy, 263 classes:
    shape: [9]
    layers: [linear]
    parts: [67]
    short_batch: 5
    answers: 263
  label_smoothing, 263 classes:
    shape: [9]
    layers: [linear]
    parts: [67]
    short_batch: 5
    answers: 263
    training: {label_smoothing: 0.2}
  mse, 263 targets:
    shape: [9]
    layers: [linear]
    parts: [37]
    short_batch: 5
    answers: 263
    task: regression
    training: {loss: mse}
  mae, 131 targets:
    shape: [9]
    layers: [linear]
    parts: [37]
    short_batch: 5
    answers: 131
    task: regression
    training: {loss: mae}
  huber, 263 targets:
    shape: [9]
    layers: [linear]
    parts: [37]
    short_batch: 5
    answers: 263
    task: regression
    training: {loss: huber, huber_delta: 0.7}
  gaussian_nll, 131 targets:
    shape: [9]
    layers: [linear]
    parts: [37]
    short_batch: 5
    answers: 131
    task: regression
    training: {loss: gaussian_nll}
  binary_cross_entropy, 263 labels:
    shape: [9]
    layers: [linear]
    parts: [37]
    short_batch: 5
    answers: 263
    task: multilabel_classification
    training: {loss: binary_cross_entropy}
  step_cross_entropy, 19 classes at 131 steps:
    shape: [3, 131]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 1}]
    parts: [37]
    short_batch: 5
    answers: 19
    task: sequence_labeling
  quantile, 67 targets:
    shape: [9]
    layers: [linear]
    parts: [37]
    short_batch: 5
    answers: 67
    task: regression
    training: {loss: quantile, quantiles: [0.1, 0.5, 0.8]}

  sgd, 263 by 67 weights:
    shape: [263]
    layers: [{op: linear, out_features: 67}, linear]
    parts: [7]
    short_batch: 3
    training: {learning_rate: 0.005}
  adam, 263 by 67 weights:
    shape: [263]
    layers: [{op: linear, out_features: 67}, linear]
    parts: [7]
    short_batch: 3
    training: {optimizer: adam, learning_rate: 0.001, optimizer_eps: 0.001}
  adamw, 263 by 67 weights:
    shape: [263]
    layers: [{op: linear, out_features: 67}, linear]
    parts: [7]
    short_batch: 3
    training: {optimizer: adamw, weight_decay: 0.3, optimizer_eps: 0.001}
  rmsprop, 263 by 67 weights:
    shape: [263]
    layers: [{op: linear, out_features: 67}, linear]
    parts: [7]
    short_batch: 3
    training: {optimizer: rmsprop}
  clip_norm, 263 by 67 weights:
    shape: [263]
    layers: [{op: linear, out_features: 67}, linear]
    parts: [7]
    short_batch: 3
    training: {learning_rate: 0.05, grad_clip_norm: 0.5}
  ema_decay, 263 by 67 weights:
    shape: [263]
    layers: [{op: linear, out_features: 67}, linear]
    parts: [7]
    short_batch: 3
    training: {learning_rate: 0.005, ema_decay: 0.6}

# Cases that every plugin gets in primitives alone, whatever composites it has. Each is named after
# those that it is there for. One with a `short_batch` is large, as those of `sizes` are.
primitives:
  variable and matmul:
    layers: [*hidden, linear]
  exp:
    layers: [*hidden, exp, linear]
  log:
    layers: [*hidden, softplus, log, linear]
  sqrt:
    layers: [*hidden, exp, sqrt, linear]
  erf:
    layers: [*hidden, erf, linear]
  sin:
    layers: [*hidden, sin, linear]
  plus, broadcast:
    shape: [3, 4]
    layers: [{op: plus, branches: &crossed [[{op: linear, out_features: 1}], [{op: slice, length: 1}, *hidden, exp]]}, flatten, linear]
  minus, broadcast:
    shape: [3, 4]
    layers: [{op: minus, branches: *crossed}, flatten, linear]
  multiply, broadcast:
    shape: [3, 4]
    layers: [{op: multiply, branches: *crossed}, flatten, linear]
  divide, broadcast:
    shape: [3, 4]
    layers: [{op: divide, branches: *crossed}, flatten, linear]
  constant, less and where:
    layers: [*hidden, {op: leaky_relu, negative_slope: 0.2}, linear]
  sum:
    shape: [2, 3, 4]
    layers: [*hidden, {op: sum, dims: [0, 2]}, flatten, linear]
  amax:
    shape: [2, 3, 4]
    layers: [*hidden, {op: amax, dims: [1]}, flatten, linear]
  amax, of equals:
    layers: [*hidden, {op: concat, branches: [[], []]}, {op: amax, dims: [0]}, linear]
  matmul, of samples, broadcast:
    shape: [2, 3, 4]
    layers: [{op: matmul, branches: [[linear], [{op: slice, length: 1}, *hidden]]}, flatten, linear]
  convolution, padded unevenly:
    shape: [2, 9]
    layers: [*conv1d, {op: conv1d, out_channels: 2, kernel_size: 4, padding: same, groups: 2}, flatten, linear]
  convolution, in two dimensions:
    shape: [2, 7, 7]
    layers: [*conv2d,
      {op: conv2d, out_channels: 4, kernel_size: [3, 2], stride: [2, 1], padding: [1, 0], dilation: [1, 2], bias: false}, flatten, linear]
  convolution, with a computed weight:
    shape: [2, 6]
    layers: [*conv1d, {op: conv_transpose1d, out_channels: 2, kernel_size: 3, stride: 2}, flatten, linear]
  permute:
    shape: [2, 3, 4]
    layers: [*hidden, {op: permute, order: [2, 0, 1]}, flatten, linear]
  slice:
    shape: [3, 4]
    layers: [*hidden, {op: slice, dim: 1, start: 1, length: 2, step: 3}, flatten, linear]
  concat, with a constant:
    shape: [3, 4]
    layers: [*hidden, {op: constant_pad, dim: 0, before: 1, after: 2, value: 0.5}, flatten, linear]
  gather, at fixed positions:
    shape: [2, 6]
    layers: [*conv1d, {op: upsample, size: 7, mode: linear}, flatten, linear]
  gather, at a sample's positions:
    layers: [{op: embedding, num_embeddings: 4, embedding_dim: 3}, flatten, linear]
    spread: 3
    whole_inputs: true
  dropout, with a stream:
    layers: [*hidden, {op: dropout, p: 0.3}, linear]
    parts: [3, 2]
  batch_mean:
    shape: [2, 9]
    layers: [*conv1d, {op: batch_norm, momentum: 0.3}, flatten, linear]
  batch_mean, frozen:
    layers: [*hidden, batch_norm, linear]
    training: {freeze: ["1"]}
  round and detach:
    layers: [*hidden, relu, linear]
    weight_bits: 4
  variable, read at each step:
    shape: [2, 4]
    layers: [{op: gru, hidden_size: 3}, linear]
  matmul, 71 by 67:
    shape: [19, 71]
    layers: [{op: linear, out_features: 67}, {op: linear, out_features: 5}, flatten, linear]
    parts: [9]
    short_batch: 2
  matmul and sum, of 67 positions:
    shape: [67, 5]
    layers: [{op: linear, out_features: 38}, {op: attention, num_heads: 2}, flatten, linear]
    parts: [5]
    short_batch: 2
  convolution, 19 to 35 channels:
    shape: [3, 37]
    layers: [{op: conv1d, out_channels: 19, kernel_size: 3},
      {op: conv1d, out_channels: 35, kernel_size: 5, padding: 2}, flatten, linear]
    parts: [7]
    short_batch: 2
  batch_mean, a batch of 261:
    shape: [9]
    layers: [{op: linear, out_features: 35}, batch_norm, gelu, linear]
    parts: [261]
    short_batch: 67
  gather, 1031 long:
    shape: [3, 1031]
    layers: [{op: conv1d, out_channels: 3, kernel_size: 1}, {op: avg_pool1d, kernel_size: 5, stride: 2}, flatten, linear]
    parts: [3]
    short_batch: 1

# The samples that the zoo's models are tried with. Each takes the first row that it can be built for.
zoo:
  - {names_with: [AD_, mlperf_ad], task: anomaly_detection, shape: [3, 128], answers: 384, parts: [32]}
  - {names_with: [FCST_, dlinear, patchtst], task: forecasting, shape: [3, 128], parts: [32]}
  - {names_with: [REGR_], task: regression, shape: [3, 128], parts: [32]}
  - {names_with: [_steps], task: sequence_labeling, shape: [3, 128], parts: [32]}
  - {names_with: [DSCNN, mlperf_kws], shape: [1, 49, 10], parts: [32]}
  - {names_with: [MobileNet, resnet18, mlperf_], shape: [3, 32, 32], parts: [32]}
  - {shape: [3, 128], parts: [32]}
  - {shape: [1, 28, 28], parts: [32]}

# The first two are trained, to compare the pre-flight with what they take. The last is only predicted.
memory:
  weights:
    shape: [4096]
    layers: [{op: linear, out_features: 4096}, linear]
  activations:
    layers: [{op: linear, out_features: 4096}, relu, linear]
    parts: [4096]
  vast:
    shape: [40000]
    layers: [{op: linear, out_features: 40000}, linear]

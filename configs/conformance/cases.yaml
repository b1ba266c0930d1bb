# The models that `trainhost check-plugin` trains. Each has three classes or targets, and may give:
#   shape        of a sample; [4]
#   layers       those of config.yaml
#   task         classification
#   training     keys over those of config.yaml
#   parts        the samples of each batch that an update accumulates; [5]
#   weight_bits  quantizes it
#   spread       the inputs' deviation; 1
#
# expected.safetensors has these for each case of `values`, from PyTorch in float64:
#   input, target   the one batch
#   start, end      all variables, in the program's order, before and after three updates
#   output          of inference, at the start
#   loss, norm      each update's sum of losses, and gradient norm
#   gradient        the first update's, of the parameters that learn
#   slots           their optimizer state at the end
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

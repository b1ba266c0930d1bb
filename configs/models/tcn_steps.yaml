# Dilated residual layers as in one stage of Abu Farha and Gall, "MS-TCN", 2019, with batch norms.
# A step's answer depends on the 65 rows at either side of it.
description: Dilated convolutions that give a class for each time step, for sequence_labeling
layers:
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 5}
  - {op: dilated_residual, dilation: 1}
  - {op: dilated_residual, dilation: 2}
  - {op: dilated_residual, dilation: 4}
  - {op: dilated_residual, dilation: 8}
  - {op: dilated_residual, dilation: 16}
  - {op: dilated_residual, dilation: 32}
  - {op: conv1d, out_channels: $outputs, kernel_size: 1}

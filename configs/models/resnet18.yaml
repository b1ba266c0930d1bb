# He, Zhang, Ren and Sun, "Deep residual learning for image recognition", 2016, with torchvision's names.
description: ResNet-18, which takes torchvision's weights, for images
layers:
  - {op: conv2d, name: conv1, out_channels: 64, kernel_size: 7, stride: 2, padding: 3, bias: false}
  - {op: batch_norm, name: bn1}
  - relu
  - {op: max_pool2d, kernel_size: 3, stride: 2, padding: 1}
  - {op: basic_block, called: layer1.0}
  - {op: basic_block, called: layer1.1}
  - {op: halving_block, called: layer2.0}
  - {op: basic_block, called: layer2.1}
  - {op: halving_block, called: layer3.0}
  - {op: basic_block, called: layer3.1}
  - {op: halving_block, called: layer4.0}
  - {op: basic_block, called: layer4.1}
  - global_avg_pool
  - {op: linear, name: fc}

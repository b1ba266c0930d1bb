# TabM-mini of Gorishniy, Kotelnikov and Babenko, "TabM", 2025, with piecewise-linear encodings and 8 members.
description: An ensemble whose members share all but their first and last layer, for tables
training: {ensemble_size: 8, learning_rate: 0.003, lambda_reg: 0}
layers:
  - {op: binned_inputs, bins: 8}
  - {op: member_scale, members: $members}
  - {op: linear_relu_dropout, out_features: 64}
  - {op: linear_relu_dropout, out_features: 64}
  - {op: member_linear, out_features: $outputs}
  - flatten

# Holzmüller, Grinsztajn and Steinwart, "Better by default", 2024. It has AdamW in one cycle for their
# schedules, a plain Mish, and layers of 128.
description: Robust scaling, periodic embeddings and three hidden layers, for tables
training: {learning_rate: 0.004, betas: [0.9, 0.95], lambda_reg: 0}
layers:
  - flatten
  - robust_scale
  - {op: concat, branches: [[], [{op: richest_inputs, count: $numbers}, periodic_embedding, flatten]]}
  - member_scale
  - flatten
  - {op: linear_mish_dropout, out_features: 128}
  - {op: linear_mish_dropout, out_features: 128}
  - {op: linear_mish_dropout, out_features: 128}
  - linear

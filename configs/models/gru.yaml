description: A GRU of 64 units, with the mean of its states, for series
layers:
  - batch_norm
  - {op: gru, hidden_size: 64, return_sequences: true}
  - global_avg_pool
  - linear

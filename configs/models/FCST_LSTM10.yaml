# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: An LSTM of 10 units and a linear layer, for forecasting
layers:
  - {op: lstm, hidden_size: 10}
  - linear

# torch.nn.GELU(approximate='tanh').
layer: true
rank: 0
steps:
  - return x * (tanh(x * (x * x * 0.035677408136300125 + 0.7978845608028654)) * 0.5 + 0.5)

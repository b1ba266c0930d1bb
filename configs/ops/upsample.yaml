rank: 1 + len(size)
plain: rank(x) == 1 + len(size) and len(size) <= 2
steps:
  - for i in range(1, len(size) + 1):
      - x = resample(x, dim=-i, size=size[-i], mode='nearest' if mode == 'nearest' else 'linear')
  - return x

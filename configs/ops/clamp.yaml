layer: true
arguments:
  min: {type: real}
  max: {type: real}
rank: 0
steps:
  # Each bound is compared as the next float inside it, so that no gradient passes at the bound.
  - if given(min):
      - x = where(x < float32(float32(min) + (min if min > 0 else -min) * 6.1e-8 + 1e-37), min, x)
  - if given(max):
      - x = where(x > float32(float32(max) - (max if max > 0 else -max) * 6.1e-8 - 1e-37), max, x)
  - return x

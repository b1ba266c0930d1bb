layer: true
arguments:
  min: {type: real}
  max: {type: real}
rank: 0
steps:
  - if given(min):
      - x = where(x < min, min, x)
  - if given(max):
      - x = where(x > max, max, x)
  - return x

rank: 0
steps:
  # A product keeps a NaN, which a choice would hide.
  - return x * (x > 0)

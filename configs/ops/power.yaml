layer: true
arguments:
  exponent: {type: real, least: -64, most: 64}
rank: 0
steps:
  - if exponent == 0:
      - return expand(1, shape=shape(x))
  - if exponent < 0:
      - return 1 / power(x, exponent=-exponent)
  - if exponent == 0.5:
      - return sqrt(x)
  - if exponent != int(exponent):
      - zero = equal(x, 0)
      - return where(zero, 0, exp(log(where(zero, 1, x)) * exponent))
  - result = x
  - for times in range(1, int(exponent)):
      - result = result * x
  - return result

inputs: [a, b]
plain: false
steps:
  - return a + b

variables: {weight: }
plain: false
steps:
  - return x + weight

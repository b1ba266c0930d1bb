# The oldest Python that the wheel serves, for its headers. Later ones share the stable ABI.
name: trainhost-python311
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.11.*

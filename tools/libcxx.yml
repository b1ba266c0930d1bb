# The headers of macOS's standard library, for portability.py. They are older than the compiler, as a
# Mac's are, and apart from the main environment, whose compilers must not find them.
name: trainhost-libcxx
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libcxx-devel 20.*

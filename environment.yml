# What ./dev installs: the compiler, the libraries, the linters and the tests' oracles.
name: trainhost
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - ccache
  - libtorch 2.14.* cpu*
  - libboost-devel >=1.88
  - spdlog
  - yaml-cpp >=0.8
  - nlohmann_json
  - fast_float
  - libzip
  - libhwy >=1.2
  - dlpack >=1.0
  - gtest
  - gmock
  - python 3.13.*
  - pytorch 2.14.* cpu*
  - numpy
  - safetensors
  - scikit-learn
  - pyyaml
  - types-pyyaml
  - pytest
  - clang 22.*  # its headers, for clang-tidy
  - clang-format 22.*
  - clang-tools 22.*
  - ruff
  - mypy
  - shellcheck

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
  - libboost-devel >=1.89
  - spdlog
  - yaml-cpp >=0.8
  - nlohmann_json
  - fast_float
  - libarchive * lgpl*
  - libcurl
  - libonnx
  - libpng
  - zlib  # libpng needs its headers
  - libjpeg-turbo >=3
  - libhwy >=1.2
  - xxhash >=0.8
  - dlpack >=1.0
  - openmpi 5.*
  - gtest
  - gmock
  - python 3.13.*
  - pytorch 2.14.* cpu*
  - numpy
  - safetensors
  - scikit-learn
  - scipy
  - pandas
  - pillow
  - pip
  - pyyaml
  - types-pyyaml
  - pytest
  - pytest-xdist
  - jsonschema
  - pkg-config
  - clangxx 22.*  # for libFuzzer, and its headers for clang-tidy
  - compiler-rt 22.*
  - clang-format 22.*
  - clang-tools 22.*
  - ruff
  - mypy
  - shellcheck
  # Oracles, as their makers publish them: Arm's CMSIS-DSP, OpenCV without its windows,
  # TensorBoard's reader, and ONNX's checker and runtime.
  - pip:
      - cmsisdsp==1.10.*
      - onnx
      - onnxruntime
      - opencv-python-headless
      - tensorboard

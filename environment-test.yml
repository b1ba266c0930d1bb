# What the LibTorch backends, Parquet, several ranks, the linters and the tests' oracles need
# besides environment.yml and environment-wheel.yml, to whose list ./dev adds these lines.
  - libtorch 2.14.* cpu*
  - libparquet
  - openmpi 5.*
  - gtest
  - gmock
  - pytorch 2.14.* cpu*
  - numpy
  - safetensors
  - scikit-learn
  - scipy
  - pandas
  - pyarrow-core
  - openpyxl
  - pillow
  - pip
  - pyyaml
  - types-pyyaml
  - pytest
  - ipykernel
  - nbclient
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

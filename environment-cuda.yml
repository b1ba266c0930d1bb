# What ./dev installs to build the CUDA plugin, and to run Inductor for it. The host is not rebuilt.
name: trainhost-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc 14.*
  - gxx 14.*
  - cmake >=3.25
  - ninja
  - ccache
  - dlpack >=1.0
  - libtorch 2.10.* cuda129*
  - pytorch 2.10.* cuda129*
  - cuda-version 12.9.*
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusparse-dev
  - libcusolver-dev
  - nccl

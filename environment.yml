# What the host and the native CPU plugin are built with. `./dev run` installs no more than this.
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
  - libboost-devel >=1.89
  - spdlog
  - yaml-cpp >=0.8
  - nlohmann_json
  - fast_float
  - flatbuffers
  - libarchive * lgpl*
  - libcurl
  - libonnx
  - libpng
  - zlib  # libpng needs its headers
  - libjpeg-turbo >=3
  - libexif
  - libsndfile
  - soxr
  - libmatio
  - expat
  - icu
  - libhwy >=1.2
  - xxhash >=0.8
  - dlpack >=1.0

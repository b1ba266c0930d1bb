add_library(trainhost_sdk STATIC
  costs.cpp
  device.cpp
  executable.cpp
  executable_calls.cpp
  export.cpp
  memory.cpp
  optimizer.cpp
  options.cpp
  policy.cpp
  precision.cpp
  primitives.cpp
  program.cpp
  program_codec.cpp
  support.cpp)
add_library(trainhost::sdk ALIAS trainhost_sdk)
_trainhost_hide_symbols(trainhost_sdk)
target_compile_features(trainhost_sdk PUBLIC cxx_std_20)
target_link_libraries(trainhost_sdk PUBLIC trainhost::abi)

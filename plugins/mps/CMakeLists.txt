# LibTorch exports the MPS hooks everywhere, so this builds without a Mac or Objective-C.
add_library(trainhost_mps_device STATIC
  compile.cpp
  performance.cpp
  precision.cpp
  preflight.cpp)
target_link_libraries(trainhost_mps_device PUBLIC trainhost::torch)

trainhost_add_plugin(mps plugin.cpp)
target_link_libraries(trainhost_mps PRIVATE trainhost_mps_device)
target_compile_definitions(trainhost_mps PRIVATE TRAINHOST_VERSION="${PROJECT_VERSION}")

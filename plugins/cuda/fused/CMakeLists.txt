# The fused backend without its GPU: the plugin adds that, and the tests an emulator.
add_library(trainhost_fused STATIC
  executable.cpp
  maps.cpp
  packing.cpp
  plan.cpp
  queue.cpp
  stages.cpp
  state.cpp
  support.cpp
  tiling.cpp)
set_target_properties(trainhost_fused PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
target_include_directories(trainhost_fused PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(trainhost_fused PUBLIC trainhost::sdk)

add_subdirectory(native)

add_library(trainhost_cpu_device STATIC
  compile.cpp
  machine.cpp
  performance.cpp
  precision.cpp
  preflight.cpp
  tensor_memory.cpp)
target_link_libraries(trainhost_cpu_device PUBLIC trainhost_native trainhost::torch)

trainhost_add_plugin(cpu plugin.cpp)
target_link_libraries(trainhost_cpu PRIVATE trainhost_cpu_device)
target_compile_definitions(trainhost_cpu PRIVATE TRAINHOST_VERSION="${PROJECT_VERSION}")

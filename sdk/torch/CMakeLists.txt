add_library(trainhost_torch STATIC
  src/eager.cpp
  src/eager_memory.cpp
  src/ops.cpp
  src/update.cpp)
add_library(trainhost::torch ALIAS trainhost_torch)
target_include_directories(trainhost_torch PUBLIC include)
target_link_libraries(trainhost_torch PUBLIC trainhost::sdk torch)

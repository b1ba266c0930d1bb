if(NOT TARGET torch_cuda)
  message(FATAL_ERROR "The CUDA plugin needs a CUDA build of LibTorch, and ${Torch_DIR} is not one")
endif()

trainhost_add_plugin(cuda
  compile.cpp
  decisions.cpp
  graph.cpp
  performance.cpp
  plugin.cpp
  precision.cpp
  preflight.cpp)
target_link_libraries(trainhost_cuda PRIVATE trainhost::torch CUDA::cudart)
target_compile_definitions(trainhost_cuda PRIVATE TRAINHOST_VERSION="${PROJECT_VERSION}")

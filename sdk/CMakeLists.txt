include(cmake/TrainhostPlugin.cmake)

find_package(dlpack QUIET GLOBAL)
if(NOT dlpack_FOUND)
  # LibTorch ships the same header under another name.
  find_file(TRAINHOST_DLPACK ATen/dlpack.h HINTS ${TORCH_INCLUDE_DIRS} REQUIRED)
  configure_file(${TRAINHOST_DLPACK} dlpack_include/dlpack/dlpack.h COPYONLY)
  add_library(dlpack::dlpack INTERFACE IMPORTED GLOBAL)
  target_include_directories(dlpack::dlpack INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/dlpack_include)
endif()

add_library(trainhost_abi INTERFACE)
add_library(trainhost::abi ALIAS trainhost_abi)
target_include_directories(trainhost_abi INTERFACE include)
target_link_libraries(trainhost_abi INTERFACE dlpack::dlpack)

add_subdirectory(src)

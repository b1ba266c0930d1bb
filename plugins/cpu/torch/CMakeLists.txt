# libtrainhost_cpu_torch.so, with LibTorch beside it: the part cpu.
find_package(trainhost 1.0 REQUIRED COMPONENTS torch)
set(folder lib/trainhost/plugins/cpu)
set(output ${PROJECT_BINARY_DIR})
if(TRAINHOST_PLUGIN_OUTPUT)
  set(output ${TRAINHOST_PLUGIN_OUTPUT})
endif()

add_library(trainhost_cpu_torch MODULE backends.cpp tensor_memory.cpp)
_trainhost_hide_symbols(trainhost_cpu_torch)
target_include_directories(trainhost_cpu_torch PRIVATE ..)
target_link_libraries(trainhost_cpu_torch PRIVATE trainhost::torch)
target_compile_definitions(trainhost_cpu_torch PRIVATE TRAINHOST_VERSION="${trainhost_VERSION}")
set_target_properties(trainhost_cpu_torch PROPERTIES SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${output}/cpu
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
_trainhost_build_as_installed(trainhost_cpu_torch)
if(APPLE)
  target_link_options(trainhost_cpu_torch PRIVATE LINKER:-exported_symbol,_trainhost_cpu_torch_backends)
else()
  target_link_options(trainhost_cpu_torch PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # CMake misreads the entry after its own padding, which would be the folder that conda's compilers add.
  target_link_libraries(trainhost_cpu_torch PRIVATE -Wl,-rpath,/nonexistent)
endif()

install(TARGETS trainhost_cpu_torch LIBRARY DESTINATION ${folder} COMPONENT cpu)
_trainhost_bundle(${folder} cpu MODULES $<TARGET_FILE:trainhost_cpu_torch>)
# MKL loads the kernels for the processor by name.
file(GLOB mkl_kernels ${TORCH_INSTALL_PREFIX}/lib/libmkl_*.so.*)
list(FILTER mkl_kernels INCLUDE REGEX "libmkl_(def|mc|avx|vml)[^/]*$")
install(FILES ${mkl_kernels} DESTINATION ${folder} COMPONENT cpu)
_trainhost_search_only(${folder}/libtrainhost_cpu_torch.so $ORIGIN cpu)

# The heavy readers and writers, which the host loads only when it needs one.
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)
find_package(Parquet CONFIG QUIET)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
foreach(name matio sndfile soxr)
  find_library(${name}_library ${name} REQUIRED)
endforeach()

# add_host_module(NAME SOURCE LIBRARY [PART]). A part other than the host's has a folder of its own.
function(add_host_module name source library)
  set(part host ${ARGN})
  list(GET part -1 part)
  string(JOIN / folder lib/trainhost ${ARGN})
  string(REGEX MATCH "^[a-z]+" layer ${source})
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE
    $<TARGET_PROPERTY:trainhost_${layer}_headers,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES
    SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} INSTALL_RPATH ${origin})
  _trainhost_build_as_installed(${name})
  add_dependencies(trainhost ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${folder} COMPONENT ${part})
  _trainhost_search_only(${folder}/lib${name}.so $ORIGIN ${part})
endfunction()

add_host_module(trainhost_onnx outputs/export/onnx_module.cpp ONNX::onnx_proto)
target_sources(trainhost_onnx PRIVATE formats/onnx_file_module.cpp)
add_host_module(trainhost_mat formats/mat_module.cpp ${matio_library})
add_host_module(trainhost_sound formats/sound_module.cpp "${sndfile_library};${soxr_library}")
if(Parquet_FOUND)
  # Arrow is as large as all the rest of the host.
  add_host_module(trainhost_parquet formats/parquet_module.cpp Parquet::parquet_shared parquet)
  _trainhost_bundle(lib/trainhost/parquet parquet MODULES $<TARGET_FILE:trainhost_parquet>)
endif()
if(MPI_CXX_FOUND)
  # Not bundled: the library must be that of the machine's own mpirun.
  add_host_module(trainhost_mpi device/ranks/mpi_module.cpp MPI::MPI_CXX)
endif()
_trainhost_bundle(lib/trainhost host EXECUTABLES $<TARGET_FILE:trainhost>
  MODULES $<TARGET_FILE:trainhost_onnx> $<TARGET_FILE:trainhost_mat> $<TARGET_FILE:trainhost_sound>)

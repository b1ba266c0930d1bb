# Copies the host, the libraries that it takes from ENVIRONMENT, and its data to BUILD/portable.
set(portable ${BUILD}/portable)
file(REMOVE_RECURSE ${portable})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${BUILD}/bin/trainhost MODULES ${BUILD}/lib/trainhost/libtrainhost_onnx.so
     RESOLVED_DEPENDENCIES_VAR libraries DIRECTORIES ${ENVIRONMENT}/lib)
file(COPY ${BUILD}/bin/trainhost DESTINATION ${portable}/bin)
file(COPY ${BUILD}/lib/trainhost/libtrainhost_onnx.so DESTINATION ${portable}/lib/trainhost)
foreach(library ${libraries})
  cmake_path(IS_PREFIX ENVIRONMENT ${library} NORMALIZE is_ours)
  if(is_ours)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${portable}/lib/${name})
  endif()
endforeach()
set(configs ${CMAKE_CURRENT_LIST_DIR}/../configs)
file(COPY ${configs}/bench ${configs}/models ${configs}/presets ${configs}/devices.yaml ${configs}/targets.yaml
     ${CMAKE_CURRENT_LIST_DIR}/../host/export/c DESTINATION ${portable}/share/trainhost)
message(STATUS "The host is ${portable}/bin/trainhost")

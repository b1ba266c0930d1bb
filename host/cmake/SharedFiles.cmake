# share/trainhost. In the build tree its entries are links, so that a model added to configs/models
# needs no rebuild.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/trainhost)
set(data bench conformance devices.yaml models ops presets quickstart.yaml targets.yaml)
list(TRANSFORM data PREPEND ${PROJECT_SOURCE_DIR}/configs/)
set(own outputs/export/c outputs/export/packages cli/completion)
list(TRANSFORM own PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
foreach(path ${data} ${own})
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${PROJECT_BINARY_DIR}/share/trainhost/${name} SYMBOLIC)
  if(IS_DIRECTORY ${path})
    install(DIRECTORY ${path} DESTINATION share/trainhost COMPONENT host)
  else()
    install(FILES ${path} DESTINATION share/trainhost COMPONENT host)
  endif()
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/trainhost COMPONENT host)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        DESTINATION share/doc/trainhost COMPONENT host)

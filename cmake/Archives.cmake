# An archive for each component, such as trainhost-1.0.0-linux-x86_64-cpu.tar.gz. All unpack into
# the same folder, and no two hold the same file.
set(components ${TRAINHOST_PLUGINS})
if(TRAINHOST_BUILD_HOST)
  list(APPEND components host sdk)
endif()

foreach(component ${components})
  install(CODE "set(component ${component})\nset(environment [[$ENV{CONDA_PREFIX}]])" COMPONENT ${component})
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/Licences.cmake COMPONENT ${component})
endforeach()

string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} platform)
set(CPACK_PACKAGE_FILE_NAME trainhost-${PROJECT_VERSION}-${platform})
set(CPACK_GENERATOR TGZ)
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL ${components})
set(CPACK_COMPONENTS_GROUPING IGNORE)
set(CPACK_PACKAGING_INSTALL_PREFIX /trainhost)
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

# The functions that find_package(trainhost) gives.

# trainhost_add_plugin(NAME SOURCE...) builds the backend NAME as the target trainhost_NAME: a module
# called libtrainhost_NAME.so that exports its entry point and nothing else. It is installed where a
# host in the same prefix looks, as the component NAME, or TRAINHOST_PLUGIN_COMPONENT if that is set.
function(trainhost_add_plugin name)
  set(target trainhost_${name})
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE trainhost::abi)
  _trainhost_hide_symbols(${target})
  set_target_properties(${target} PROPERTIES
    PREFIX lib SUFFIX .so
    INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${name}
    INSTALL_RPATH_USE_LINK_PATH ON)
  if(TRAINHOST_PLUGIN_OUTPUT)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TRAINHOST_PLUGIN_OUTPUT})
    _trainhost_build_as_installed(${target})
  endif()
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-exported_symbol,_trainhost_plugin_entry)
  else()
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin_exports.map)
  endif()
  set(component ${name} ${TRAINHOST_PLUGIN_COMPONENT})
  list(GET component -1 component)
  install(TARGETS ${target} LIBRARY DESTINATION lib/trainhost/plugins COMPONENT ${component})
endfunction()

# Makes the installed plugin NAME fit for other machines: it looks for its libraries in the folder
# NAME beside it, and then the system's, and no longer where it was built. On Linux only.
#
# trainhost_package_plugin(NAME BUNDLE [FILE...]) copies them there, with any that they load by name.
# trainhost_package_plugin(NAME NEEDS TEXT) leaves that to the user, who sees TEXT if one is missing.
function(trainhost_package_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 GIVEN BUNDLE NEEDS "")
  set(folder lib/trainhost/plugins)
  if(GIVEN_BUNDLE)
    # CMake misreads the entry after its own padding, which would be the folder that conda's compilers add.
    target_link_libraries(trainhost_${name} PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,-rpath,/nonexistent>)
    _trainhost_bundle(${folder}/${name} ${name} MODULES $<TARGET_FILE:trainhost_${name}>)
    install(FILES ${GIVEN_UNPARSED_ARGUMENTS} DESTINATION ${folder}/${name} COMPONENT ${name})
  elseif(GIVEN_NEEDS)
    set(needs ${CMAKE_CURRENT_BINARY_DIR}/libtrainhost_${name}.needs)
    file(WRITE ${needs} "${GIVEN_NEEDS}\n")
    install(FILES ${needs} DESTINATION ${folder} COMPONENT ${name})
  else()
    message(FATAL_ERROR "trainhost_package_plugin(${name}) needs BUNDLE, or NEEDS and a text")
  endif()
  _trainhost_search_only(${folder}/libtrainhost_${name}.so $ORIGIN/${name} ${name})
endfunction()

function(_trainhost_hide_symbols target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON CXX_SCAN_FOR_MODULES OFF)
endfunction()

# Else CMake pads the search path with empty entries, which stand for the working directory.
function(_trainhost_build_as_installed target)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# Installs what the EXECUTABLES and MODULES in ARGN load, but for the system's own in /lib and /usr/lib.
# install(RUNTIME_DEPENDENCY_SET) would leave out the libraries that the project itself builds.
function(_trainhost_bundle folder component)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    list(JOIN ARGN "]] [[" files)
    string(CONFIGURE [=[
      if(POLICY CMP0207)
        cmake_policy(SET CMP0207 NEW) # The expression is matched against normalised paths.
      endif()
      file(GET_RUNTIME_DEPENDENCIES [[@files@]]
           RESOLVED_DEPENDENCIES_VAR libraries POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/")
      list(FILTER libraries EXCLUDE REGEX "/libtrainhost\\.so$") # which has a place of its own
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/@folder@"
           TYPE SHARED_LIBRARY FOLLOW_SYMLINK_CHAIN)]=] code @ONLY)
    install(CODE "${code}" COMPONENT ${component})
  endif()
endfunction()

# INSTALL_RPATH is not enough: conda's compilers add their own folder to whatever they link.
function(_trainhost_search_only file rpath component)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${file}\" NEW_RPATH [[${rpath}]])"
            COMPONENT ${component})
  endif()
endfunction()

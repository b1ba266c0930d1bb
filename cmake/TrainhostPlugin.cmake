# trainhost_add_plugin(NAME SOURCE...) builds the backend NAME as the target trainhost_NAME:
# a module called libtrainhost_NAME.so that exports its entry point and nothing else.
function(trainhost_add_plugin name)
  set(target trainhost_${name})
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE trainhost::abi)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TRAINHOST_PLUGIN_OUTPUT})
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-exported_symbol,_trainhost_plugin_entry)
  else()
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin_exports.map)
  endif()
endfunction()

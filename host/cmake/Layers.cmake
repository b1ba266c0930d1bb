# add_layer(NAME [HOT] [IN_PROGRAM] [LIBRARIES ...]) builds the folder NAME as the library
# trainhost_NAME, on top of the layer that was added before it.
#
# No layer has host/ on its include path. Each has a folder in the build tree that holds only a link
# to its own sources, and sees those of the earlier layers. So an include of a later layer fails.
#
# NAME/include holds the headers that programs outside the tree may use. An IN_PROGRAM layer is no
# part of libtrainhost, and links it. main.cpp and each *_module.cpp belong to other targets.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 LAYER "HOT;IN_PROGRAM" "" LIBRARIES)
  set(target trainhost_${name})
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set(view ${CMAKE_CURRENT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)

  add_library(${target}_headers INTERFACE)
  target_include_directories(${target}_headers INTERFACE ${view})
  if(IS_DIRECTORY ${folder}/include)
    target_include_directories(${target}_headers INTERFACE ${folder}/include)
    install(DIRECTORY ${folder}/include/trainhost DESTINATION include COMPONENT sdk)
  endif()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "(/main|_module)\\.cpp$")
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${target}_headers PRIVATE ${LAYER_LIBRARIES})
  if(NOT LAYER_HOT)
    trainhost_compile_quickly(${target})
  endif()
  if(NOT LAYER_IN_PROGRAM)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  endif()

  if(layers)
    list(GET layers -1 below)
    target_link_libraries(${target}_headers INTERFACE trainhost_${below}_headers)
    if(LAYER_IN_PROGRAM AND below IN_LIST library_layers)
      target_link_libraries(${target} PUBLIC libtrainhost)
    else()
      target_link_libraries(${target} PUBLIC trainhost_${below})
    endif()
  endif()
  set(layers ${layers} ${name} PARENT_SCOPE)
endfunction()

# Stands in for Zephyr's build system, as far as an exported module and its sample use it. The
# program runs on this machine.
enable_language(C)
add_executable(app)
target_include_directories(app PRIVATE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(app PRIVATE m)

macro(zephyr_library_named name)
  set(library ${name})
  add_library(${library} OBJECT)
  target_link_libraries(app PRIVATE ${library})
endmacro()

function(zephyr_library_sources)
  target_sources(${library} PRIVATE ${ARGN})
endfunction()

function(zephyr_include_directories)
  target_include_directories(${library} PUBLIC ${ARGN})
endfunction()

# Only a symbol that the module declares can be switched on.
file(READ ${EXTRA_ZEPHYR_MODULES}/zephyr/module.yml module_file)
string(REGEX MATCH "cmake: ([^\n]+)\n +kconfig: ([^\n]+)" found ${module_file})
set(module_folder ${EXTRA_ZEPHYR_MODULES}/${CMAKE_MATCH_1})
file(STRINGS ${EXTRA_ZEPHYR_MODULES}/${CMAKE_MATCH_2} declared REGEX "^config ")
string(REPLACE "config " "CONFIG_" symbol ${declared})
file(STRINGS ${CMAKE_CURRENT_SOURCE_DIR}/prj.conf ${symbol} REGEX "^${symbol}=y$")
add_subdirectory(${module_folder} module)

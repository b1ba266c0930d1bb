# Written by trainhost @VERSION@.
cmake_minimum_required(VERSION 3.20)
get_filename_component(module ${CMAKE_CURRENT_SOURCE_DIR} DIRECTORY)
list(APPEND EXTRA_ZEPHYR_MODULES ${module})
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(@NAME@)

target_sources(app PRIVATE src/main.c src/self_test.c)
target_compile_definitions(app PRIVATE MODEL_NO_MAIN MODEL_SILENT)

find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(fuzz)

function(trainhost_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${TEST_SOURCES})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE GTest::gmock_main ${TEST_LIBRARIES})
  trainhost_compile_quickly(${name})
  # Each case is a test of its own, so that one which is skipped shows as that.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       TEST_PREFIX ${name}.)
endfunction()

trainhost_add_test(parsers_test LIBRARIES trainhost_model SOURCES
  host/config_test.cpp
  host/csv_test.cpp
  host/model_test.cpp
  host/times_test.cpp
  host/tracer_test.cpp
  host/url_test.cpp
  sdk/program_test.cpp)
trainhost_add_test(host_test LIBRARIES trainhost_cli SOURCES
  host/arguments_test.cpp
  host/dataset_test.cpp
  host/folds_test.cpp
  host/pitfalls_test.cpp
  host/recipe_test.cpp
  host/ridge_test.cpp
  host/steering_test.cpp
  host/train_test.cpp)

# Two types of one name would link without a word, and corrupt memory. Side by side, they cannot compile.
file(GLOB_RECURSE host_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/host/*.hpp)
list(TRANSFORM host_headers REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" host_includes ${host_headers})
file(CONFIGURE OUTPUT all_host_headers.cpp CONTENT "${host_includes}")
add_library(all_host_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_host_headers.cpp)
target_link_libraries(all_host_headers PRIVATE trainhost_cli)
set_target_properties(all_host_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(dump_samples support/dump_samples.cpp)
target_link_libraries(dump_samples PRIVATE trainhost_cli)
trainhost_compile_quickly(dump_samples)
set_target_properties(dump_samples PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT TARGET trainhost_cpu OR NOT TARGET trainhost_mps)
  return()
endif()

# A pretend GPU on the C++ SDK, in a folder of its own, since `--backend auto` would take it.
add_library(pretend_plugin MODULE plugins/pretend/plugin.cpp)
target_link_libraries(pretend_plugin PRIVATE trainhost_native ${CMAKE_DL_LIBS})
trainhost_compile_quickly(pretend_plugin)
set_target_properties(pretend_plugin PROPERTIES
  OUTPUT_NAME trainhost_pretend SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/pretend)
trainhost_add_test(extensions_test LIBRARIES trainhost_cli SOURCES sdk/extensions_test.cpp)
add_dependencies(extensions_test pretend_plugin)
target_compile_definitions(extensions_test PRIVATE PRETEND_PLUGIN="$<TARGET_FILE:pretend_plugin>")

# The fused backend's kernel, on the CPU.
if(NOT TARGET trainhost_fused)
  add_subdirectory(${PROJECT_SOURCE_DIR}/plugins/cuda/fused fused)
endif()
add_library(fused_emulator STATIC plugins/cuda/emulator.cpp)
target_include_directories(fused_emulator PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fused_emulator PUBLIC trainhost_fused)
add_library(emulated_plugin MODULE plugins/cuda/emulated_plugin.cpp)
target_link_libraries(emulated_plugin PRIVATE fused_emulator)
set_target_properties(emulated_plugin PROPERTIES
  OUTPUT_NAME trainhost_emulated SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/emulated)

trainhost_add_test(cpu_plugin_test
  LIBRARIES trainhost_cli trainhost_cpu_device trainhost::torch fused_emulator SOURCES
  plugins/cpu/executable_test.cpp
  plugins/cpu/hooks_test.cpp
  plugins/cpu/parity_test.cpp
  plugins/cpu/random_graph.cpp
  plugins/cpu/random_trace.cpp
  plugins/cpu/reference.cpp
  plugins/cpu/runner.cpp
  plugins/cpu/team_test.cpp
  plugins/cpu/trial.cpp
  plugins/cuda/fused_test.cpp
  plugins/cuda/fused_trial.cpp
  sdk/kit_test.cpp
  sdk/precision_test.cpp)
target_include_directories(cpu_plugin_test PRIVATE ${PROJECT_SOURCE_DIR}/sdk/torch/src)
trainhost_add_test(decomposition_test LIBRARIES trainhost_model trainhost::torch SOURCES
  host/layer_costs_test.cpp
  plugins/cpu/random_graph.cpp
  sdk/decomposition_test.cpp
  sdk/exact_pass.cpp
  sdk/raising_test.cpp)
target_include_directories(decomposition_test PRIVATE ${PROJECT_SOURCE_DIR}/sdk/torch/src)
trainhost_add_test(gpu_plugins_test LIBRARIES trainhost_cli trainhost_mps_device trainhost_fused SOURCES
  plugins/cuda/decisions_test.cpp
  plugins/mps/hooks_test.cpp
  ${PROJECT_SOURCE_DIR}/plugins/cuda/decisions.cpp
  ${PROJECT_SOURCE_DIR}/plugins/cuda/timing.cpp)
target_include_directories(gpu_plugins_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
trainhost_add_test(cpu_abi_test LIBRARIES trainhost_cli SOURCES plugins/cpu/abi_test.cpp)
add_dependencies(cpu_abi_test trainhost_cpu)
target_compile_definitions(cpu_abi_test PRIVATE CPU_PLUGIN="$<TARGET_FILE:trainhost_cpu>")

# A small plugin in plain C, with a fault of choice at run time, and two with faults at link time.
foreach(name small unresolved no_entry)
  string(TOUPPER ${name} variant)
  add_library(${name}_plugin MODULE plugins/small/small_plugin.c)
  target_compile_definitions(${name}_plugin PRIVATE VARIANT_${variant})
  target_compile_options(${name}_plugin PRIVATE -pedantic)
  target_link_libraries(${name}_plugin PRIVATE trainhost::abi m)
  set_target_properties(${name}_plugin PROPERTIES
    OUTPUT_NAME trainhost_${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
endforeach()
if(APPLE)
  target_link_options(unresolved_plugin PRIVATE LINKER:-undefined,dynamic_lookup)
endif()

# Apart from the bundled plugins, and never installed with them.
set(TRAINHOST_PLUGIN_OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/examples)
foreach(name loops plain thrifty)
  add_subdirectory(${PROJECT_SOURCE_DIR}/sdk/examples/${name} ${name} EXCLUDE_FROM_ALL)
  set_target_properties(trainhost_${name} PROPERTIES EXCLUDE_FROM_ALL OFF)
endforeach()

# The C example, with a fault of choice at run time.
get_target_property(plain_sources trainhost_plain SOURCES)
list(TRANSFORM plain_sources PREPEND ${PROJECT_SOURCE_DIR}/sdk/examples/plain/)
add_library(sound_plugin OBJECT ${plain_sources})
target_compile_definitions(sound_plugin PRIVATE trainhost_plugin_entry=sound_entry)
target_link_libraries(sound_plugin PUBLIC trainhost::abi m)
set_target_properties(sound_plugin PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(trainhost_broken MODULE plugins/broken/broken_plugin.c)
target_link_libraries(trainhost_broken PRIVATE sound_plugin)
set_target_properties(trainhost_broken PROPERTIES
  SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${TRAINHOST_PLUGIN_OUTPUT})

add_library(trainhost_boastful MODULE plugins/broken/boastful_plugin.c)
target_link_libraries(trainhost_boastful PRIVATE trainhost::abi ${CMAKE_DL_LIBS})
target_compile_definitions(trainhost_boastful PRIVATE LOOPS_PLUGIN="$<TARGET_FILE:trainhost_loops>")
set_target_properties(trainhost_boastful PROPERTIES
  SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${TRAINHOST_PLUGIN_OUTPUT})

# A plugin with kernels of its own, and a fault of choice in them.
add_library(trainhost_tiled MODULE
  plugins/tiled/executable.cpp plugins/tiled/kernels.cpp plugins/tiled/plugin.cpp)
target_link_libraries(trainhost_tiled PRIVATE trainhost::sdk)
trainhost_compile_quickly(trainhost_tiled)
set_target_properties(trainhost_tiled PROPERTIES
  SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${TRAINHOST_PLUGIN_OUTPUT})

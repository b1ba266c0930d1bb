# One libFuzzer program for the parsers that are written here; TRAINHOST_FUZZ names the one to run.
# Only the fuzz preset can link it. Every other build compiles it, so that it is kept up and linted.
find_package(LibArchive REQUIRED)
add_library(fuzz_targets OBJECT parsers.cpp)
target_link_libraries(fuzz_targets PUBLIC trainhost_store LibArchive::LibArchive)
if(TRAINHOST_SANITIZERS MATCHES fuzzer)
  add_executable(fuzz_parsers)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_targets)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_parsers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

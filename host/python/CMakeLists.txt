# The extension module, on libtrainhost's public headers alone. The wheel builds this folder again by
# itself, for a Python that is too old for the stable ABI.
cmake_minimum_required(VERSION 3.25)
project(trainhost_python LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED COMPONENTS library)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(nanobind 2.4 CONFIG REQUIRED)

set(package ${CMAKE_BINARY_DIR}/python/trainhost)
set(CMAKE_UNITY_BUILD OFF)
# nanobind's own sources are neither held to the warnings nor linted.
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS core.cpp)
target_link_libraries(_core PRIVATE trainhost::library)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
  COMPILE_WARNING_AS_ERROR ON EXPORT_COMPILE_COMMANDS ON)

# With links to the sources, build/python is a folder that Python can import from.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS trainhost/*.py trainhost/*.pyi trainhost/py.typed
     trainhost/_pytorch)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

find_package(Boost 1.89 CONFIG REQUIRED COMPONENTS process program_options)
find_package(FastFloat REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(hwy 1.2 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffer_builder.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

include(cmake/Layers.cmake)

# The layers, from the lowest. Each can include only itself and those before it. HOT marks those that
# run for each value, sample or step.
add_layer(base HOT LIBRARIES Boost::process CURL::libcurl FastFloat::fast_float ICU::uc ${CMAKE_DL_LIBS})
add_layer(config LIBRARIES yaml-cpp::yaml-cpp)
add_layer(formats HOT LIBRARIES EXPAT::EXPAT FastFloat::fast_float ICU::uc LibArchive::LibArchive
          libjpeg-turbo::turbojpeg PNG::PNG ${EXIF_LIBRARY})
add_layer(model HOT)
add_layer(data HOT)
add_layer(device)
add_layer(train HOT LIBRARIES hwy::hwy)
add_layer(store)
add_layer(outputs)
add_layer(session)
add_layer(search)
set(library_layers ${layers})
add_layer(commands IN_PROGRAM)
add_layer(cli IN_PROGRAM LIBRARIES Boost::program_options)

target_link_libraries(trainhost_base_headers INTERFACE
  trainhost::sdk Boost::headers spdlog::spdlog nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
target_include_directories(trainhost_base_headers SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
target_include_directories(trainhost_outputs SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
target_compile_definitions(trainhost_base_headers INTERFACE BOOST_DLL_USE_STD_FS)
# Highway includes this file again for each vector width.
set_source_files_properties(train/ridge/products.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")
set_source_files_properties(base/installation.cpp PROPERTIES COMPILE_DEFINITIONS
  TRAINHOST_VERSION="${PROJECT_VERSION}")

set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

# libtrainhost: every layer up to search.
list(TRANSFORM library_layers PREPEND trainhost_ OUTPUT_VARIABLE parts)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
add_library(libtrainhost SHARED ${objects})
target_link_libraries(libtrainhost PRIVATE trainhost_search)
add_library(trainhost::library ALIAS libtrainhost)
foreach(layer ${library_layers})
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/include)
    target_include_directories(libtrainhost INTERFACE ${layer}/include)
  endif()
endforeach()
# It exports its own namespace alone, so that no copy of a library's template reaches a plugin.
if(APPLE)
  target_link_options(libtrainhost PRIVATE "LINKER:-exported_symbol,__Z*9trainhost*")
else()
  target_link_options(libtrainhost PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/library_exports.map)
endif()
set_target_properties(libtrainhost PROPERTIES OUTPUT_NAME trainhost LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH ${origin}/trainhost)
_trainhost_build_as_installed(libtrainhost)
install(TARGETS libtrainhost LIBRARY DESTINATION lib COMPONENT host)
_trainhost_search_only(lib/libtrainhost.so $ORIGIN/trainhost host)

add_executable(trainhost cli/main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_cli)
set_target_properties(trainhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "${origin}/../lib;${origin}/../lib/trainhost")
_trainhost_build_as_installed(trainhost)
install(TARGETS trainhost RUNTIME DESTINATION bin COMPONENT host)
_trainhost_search_only(bin/trainhost $ORIGIN/../lib:$ORIGIN/../lib/trainhost host)

include(cmake/Modules.cmake)
include(cmake/SharedFiles.cmake)
if(TRAINHOST_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# Under the sanitizers, GCC takes fmt's table of named arguments for uninitialized.
if(TRAINHOST_SANITIZERS AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(trainhost_outputs PRIVATE -Wno-maybe-uninitialized)
endif()

# The component sdk: headers, sources, examples, and the files that find them.
include(CMakePackageConfigHelpers)
set(sdk ${PROJECT_SOURCE_DIR}/sdk)

set(version_file ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/trainhostConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
# The plugins and examples ask for the package here as they would anywhere, and find it made.
file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/trainhostConfig.cmake)

configure_file(${sdk}/cmake/trainhost.pc.in trainhost.pc @ONLY)
get_target_property(dlpack_folders dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
find_file(dlpack_header dlpack/dlpack.h PATHS ${dlpack_folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)

install(DIRECTORY ${sdk}/include/trainhost DESTINATION include COMPONENT sdk)
install(FILES ${dlpack_header} DESTINATION include/trainhost/third_party/dlpack COMPONENT sdk)
install(DIRECTORY ${sdk}/src ${sdk}/torch ${sdk}/examples DESTINATION share/trainhost/sdk COMPONENT sdk
        PATTERN __pycache__ EXCLUDE PATTERN .clang-tidy EXCLUDE)
install(FILES ${sdk}/cmake/trainhostConfig.cmake ${version_file} ${sdk}/cmake/TrainhostPlugin.cmake
              ${sdk}/cmake/plugin_exports.map
        DESTINATION lib/cmake/trainhost COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trainhost.pc DESTINATION lib/pkgconfig COMPONENT sdk)

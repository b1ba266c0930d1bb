cmake_minimum_required(VERSION 3.25)
project(loops LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED)

trainhost_add_plugin(loops executable.cpp loss.cpp plugin.cpp primitives.cpp products.cpp)
target_link_libraries(trainhost_loops PRIVATE trainhost::sdk)

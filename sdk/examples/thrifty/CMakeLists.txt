cmake_minimum_required(VERSION 3.25)
project(thrifty LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED COMPONENTS torch)

trainhost_add_plugin(thrifty plugin.cpp)
target_link_libraries(trainhost_thrifty PRIVATE trainhost::torch)

cmake_minimum_required(VERSION 3.25)
project(plain LANGUAGES C)
find_package(trainhost 1.0 REQUIRED)

trainhost_add_plugin(plain executable.c layers.c model.c optimizer.c plugin.c)
target_compile_features(trainhost_plain PRIVATE c_std_99)
target_link_libraries(trainhost_plain PRIVATE m)

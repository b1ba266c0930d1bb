# The Python helper travels inside the plugin, so there is no file to install or to lose.
file(READ src/inductor_helper.py TRAINHOST_INDUCTOR_HELPER)
configure_file(src/inductor_helper.hpp.in inductor_helper.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/inductor_helper.py)

add_library(trainhost_torch STATIC
  src/aot_eager.cpp
  src/attention.cpp
  src/composites.cpp
  src/device.cpp
  src/executable.cpp
  src/fp8.cpp
  src/inductor.cpp
  src/layer_clock.cpp
  src/loss.cpp
  src/ops.cpp
  src/primitives.cpp
  src/python.cpp
  src/recording.cpp
  src/recording_json.cpp
  src/recurrent.cpp
  src/step.cpp
  src/training.cpp
  src/transfer.cpp
  src/warm_up.cpp)
add_library(trainhost::torch ALIAS trainhost_torch)
_trainhost_hide_symbols(trainhost_torch)
target_include_directories(trainhost_torch PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(trainhost_torch PUBLIC trainhost::sdk torch PRIVATE ${CMAKE_DL_LIBS})

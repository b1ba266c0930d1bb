# Written by trainhost @VERSION@.
if(CONFIG_TRAINHOST_@CAPITALS@)
  zephyr_library_named(trainhost_@NAME@)
  zephyr_library_sources(@SOURCES@)
  zephyr_include_directories(src)
endif()

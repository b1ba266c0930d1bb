# Written by trainhost @VERSION@.
name: trainhost_@NAME@
build:
  cmake: .
  kconfig: Kconfig

# What the native backend links on Arm.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libhwy >=1.2

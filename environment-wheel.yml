# What the Python package needs besides environment.yml, to whose list ./dev adds these lines.
  - python 3.13.*
  - nanobind
  - packaging
  - wheel
  - patchelf >=0.18
  - auditwheel
  - pyelftools

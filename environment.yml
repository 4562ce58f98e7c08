# Everything that builds, tests and lints onnxvet. The CUDA toolkit and cuDNN 9 are the system's.
name: onnxvet
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
  - cmake >=3.28
  - ninja
  - ccache
  - mold
  # Libraries
  - libonnx 1.22.*
  - libprotobuf
  - onnxruntime-cpp * *cpu*
  - cli11 2.*
  - fmt >=11
  - nlohmann_json 3.*
  - tomlplusplus 3.*
  - xxhash
  # Tests
  - gtest
  - python >=3.11
  - onnx 1.22.*
  - onnxruntime * *cpu*
  - numpy
  - pytest
  - pip
  # Linters
  - clang-tools >=21
  - ruff
  - mypy

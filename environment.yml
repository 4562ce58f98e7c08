# Everything that builds, tests and lints onnxvet. The CUDA toolkit and cuDNN 9 are the system's.
# The set-up adds ONNX's C++ library (python/backend/libonnx.py) and the packages of requirements.txt.
name: onnxvet
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
  - cmake >=3.28,<5
  - ninja 1.*
  - ccache 4.*
  - mold 2.*
  - patchelf >=0.18
  - python 3.11.*
  - pip
  # Libraries
  - libprotobuf
  - onnxruntime-cpp 1.24.* *cpu*  # for its C header
  - cli11 2.*
  - fmt 12.*
  - nlohmann_json 3.*
  - tomlplusplus 3.3.*
  - miniz 3.*
  - xxhash 0.8.*
  # Development: the build of a wheel reads no further than this line
  - nanobind 2.*
  - gtest 1.*
  - numpy 2.*
  - pytest 9.*
  - pytest-xdist 3.*
  # Linters, held to one release because each formats and warns differently
  - clang-tools 22.1.*
  - clang-22  # holds the built-in headers that clang-tidy needs
  - ruff 0.16.*
  - mypy 2.3.*
  - types-pyyaml

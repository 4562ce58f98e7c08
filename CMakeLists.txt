cmake_minimum_required(VERSION 3.28)
project(onnxvet VERSION 0.1.0 LANGUAGES CXX)

option(ONNXVET_CUDA "Build the CUDA plug-in if a CUDA toolkit is found" ON)
option(ONNXVET_TESTS "Build the tests" ON)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

onnxvet_check_includes(onnxvet ${PROJECT_SOURCE_DIR}/include)
add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(target)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(validate)
add_subdirectory(report)
add_subdirectory(commands)
add_subdirectory(cli)
include(cmake/Install.cmake)
add_subdirectory(python)  # last, because a wheel bundles the libraries of all that was installed before it

if(ONNXVET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

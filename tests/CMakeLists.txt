find_package(GTest REQUIRED)
include(GoogleTest)

# Test code is not worth optimizing, and builds three times as fast without.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

# onnxvet_tests(FOLDER LIBRARY...): the program FOLDER_tests, from every .cc below that folder.
function(onnxvet_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

onnxvet_tests(support onnxvet_support)
onnxvet_tests(ir onnxvet_runtime ONNX::onnx)
target_include_directories(ir_tests SYSTEM BEFORE PRIVATE ${ONNX_INCLUDE_DIR})
set_property(SOURCE ir/infer/folders.cc PROPERTY COMPILE_DEFINITIONS
  ONNXVET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/ir/infer/cases" ONNXVET_ONNX_TESTS="${ENVIRONMENT_PACKAGES}/onnx/backend/test/data")
onnxvet_tests(target onnxvet_target)
set_property(SOURCE target/constraint_table_test.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_TARGETS_PAGE="${PROJECT_SOURCE_DIR}/docs/targets.md")
onnxvet_tests(passes onnxvet_passes onnxvet_runtime)
set_property(SOURCE passes/case_folder.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/passes/cases")
onnxvet_tests(runtime onnxvet_runtime)
add_dependencies(runtime_tests onnxvet-worker)
onnxvet_tests(validate onnxvet_validate)
onnxvet_tests(commands onnxvet_commands)
onnxvet_tests(released onnxvet_shared)
target_include_directories(released_tests PRIVATE .. ../include)
target_compile_definitions(released_tests PRIVATE ONNXVET_EXAMPLE="${PROJECT_SOURCE_DIR}/examples/gated_block.onnxtxt")
add_dependencies(released_tests onnxvet-worker)

add_library(signal_at_step MODULE preload/signal_at_step.cc)
target_link_libraries(signal_at_step PRIVATE ${CMAKE_DL_LIBS})
add_library(cube_operator MODULE custom_ops/cube.cc)
target_include_directories(cube_operator SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
set_target_properties(signal_at_step cube_operator PROPERTIES CXX_VISIBILITY_PRESET default)
# Compiled here for the linter. tests/e2e builds it against an installation.
add_library(cpp_example OBJECT ../examples/cpp/main.cc)
target_include_directories(cpp_example PRIVATE ../include)
add_subdirectory(libfuzzer)
add_subdirectory(fuzz/graphs)

if(TARGET onnxvet_cuda_runtime)
  onnxvet_tests(gpu onnxvet_cuda_runtime onnxvet_commands ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
  target_compile_definitions(gpu_tests PRIVATE ONNXVET_SOURCE="${PROJECT_SOURCE_DIR}")
  target_include_directories(gpu_tests SYSTEM BEFORE PRIVATE ${ONNX_INCLUDE_DIR})
  add_dependencies(gpu_tests onnxvet_cuda)
endif()

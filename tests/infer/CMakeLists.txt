file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(infer_tests ${sources})
target_link_libraries(infer_tests PRIVATE onnxvet_runtime GTest::gmock GTest::gtest_main)
# ONNX's backend test models come with its Python package, which lies in the same environment as its headers.
get_target_property(onnx_includes ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
list(GET onnx_includes 0 onnx_include)
set_property(SOURCE folders.cc PROPERTY COMPILE_DEFINITIONS
  ONNXVET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases" ONNXVET_PREFIX="${onnx_include}/..")
gtest_discover_tests(infer_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

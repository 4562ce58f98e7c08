# Other builds compile the fuzz targets too, so that they keep up with the code.
add_library(libfuzzer_targets OBJECT model_reader.cc option_parsers.cc)
target_link_libraries(libfuzzer_targets PRIVATE onnxvet_support)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_model_reader model_reader.cc)
  target_link_libraries(fuzz_model_reader PRIVATE onnxvet_ir -fsanitize=fuzzer)
  add_executable(fuzz_option_parsers option_parsers.cc)
  target_link_libraries(fuzz_option_parsers PRIVATE onnxvet_cli -fsanitize=fuzzer)
endif()

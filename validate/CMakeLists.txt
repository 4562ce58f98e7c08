onnxvet_library(validate)
target_link_libraries(onnxvet_validate PUBLIC onnxvet_ir onnxvet_runtime PRIVATE ZLIB::ZLIB)
add_dependencies(onnxvet_validate onnxvet-worker)

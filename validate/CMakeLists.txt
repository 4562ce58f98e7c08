onnxvet_floor(validate ON runtime)
target_link_libraries(onnxvet_validate PRIVATE ZLIB::ZLIB)
add_dependencies(onnxvet_validate onnxvet-worker)

onnxvet_floor(validate ON runtime)
target_link_libraries(onnxvet_validate PRIVATE miniz::miniz)
add_dependencies(onnxvet_validate onnxvet-worker)

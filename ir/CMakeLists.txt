onnxvet_floor(ir ON support)
target_include_directories(onnxvet_ir SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
# First, since the environment may hold the headers of an older ONNX.
target_include_directories(onnxvet_ir SYSTEM BEFORE PRIVATE ${ONNX_INCLUDE_DIR})
target_link_libraries(onnxvet_ir PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

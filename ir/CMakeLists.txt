onnxvet_library(ir)
target_include_directories(onnxvet_ir SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(onnxvet_ir PUBLIC onnxvet_support PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

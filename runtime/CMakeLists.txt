onnxvet_library(runtime EXCLUDE "^cuda/|main\\.cc$")
target_include_directories(onnxvet_runtime SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
target_link_libraries(onnxvet_runtime PUBLIC onnxvet_ir)

if(ONNXVET_CUDA AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cuda/CMakeLists.txt)
  add_subdirectory(cuda)
endif()

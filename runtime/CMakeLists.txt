onnxvet_floor(runtime ON target EXCLUDE "^cuda/|main\\.cc$")
target_include_directories(onnxvet_runtime SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
target_link_libraries(onnxvet_runtime PRIVATE nlohmann_json::nlohmann_json)

set_property(SOURCE libraries.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_ORT_FOLDER="${ENVIRONMENT_PACKAGES}/onnxruntime/capi")
set_property(SOURCE worker/main.cc worker/process.cc
  PROPERTY COMPILE_DEFINITIONS ONNXVET_WORKER_VERSION="${PROJECT_VERSION}")

add_executable(onnxvet-worker worker/main.cc)
target_link_libraries(onnxvet-worker PRIVATE onnxvet_runtime)

if(ONNXVET_CUDA)
  add_subdirectory(cuda)
endif()

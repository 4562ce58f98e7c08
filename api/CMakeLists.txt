onnxvet_library(api)
target_link_libraries(onnxvet_api PUBLIC onnxvet_passes onnxvet_validate)
set_property(SOURCE summary.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_VERSION="${PROJECT_VERSION}")

onnxvet_floor(report ON passes)
set_property(SOURCE version.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_VERSION="${PROJECT_VERSION}")

include(page/Page.cmake)

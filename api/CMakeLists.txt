onnxvet_library(api)
target_link_libraries(onnxvet_api PUBLIC onnxvet_passes onnxvet_validate)
set_property(SOURCE summary.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_VERSION="${PROJECT_VERSION}")

include(render/page/Page.cmake)
# These are slow to compile and run for microseconds.
set_source_files_properties(settings/config.cc settings/table.cc PROPERTIES COMPILE_OPTIONS -Og)

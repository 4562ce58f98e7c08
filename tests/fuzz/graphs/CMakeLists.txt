file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(random_graphs ${sources} ../../passes/case_file.cc ../../passes/case_folder.cc)
target_link_libraries(random_graphs PRIVATE onnxvet_commands)

set(tests ${PROJECT_SOURCE_DIR}/tests)
set_property(SOURCE ../../passes/case_folder.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_CASES="${tests}/passes/cases")
set_property(SOURCE main.cc PROPERTY COMPILE_DEFINITIONS ONNXVET_CORPUS="${tests}/traps:${tests}/hazards")

add_test(NAME random_graphs COMMAND random_graphs 1500 --least-compared 900)

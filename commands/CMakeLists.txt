onnxvet_floor(commands ON passes validate report)
target_include_directories(onnxvet_commands SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# These are slow to compile and run for microseconds.
set_source_files_properties(settings/config.cc settings/table.cc PROPERTIES COMPILE_OPTIONS -Og)

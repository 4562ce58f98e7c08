onnxvet_floor(commands ON passes validate report)

# These are slow to compile and run for microseconds.
set_source_files_properties(settings/config.cc settings/table.cc PROPERTIES COMPILE_OPTIONS -Og)

onnxvet_floor(passes ON target)

# At -O2 GCC vectorizes only loops whose length it knows.
set_source_files_properties(common/weights.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

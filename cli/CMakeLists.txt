onnxvet_floor(cli ON commands EXCLUDE "main\\.cc$")
target_link_libraries(onnxvet_cli PRIVATE CLI11::CLI11)
# CLI11 is slow to optimize, and parsing a command line needs no speed.
set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -O0)

add_executable(onnxvet main.cc)
target_link_libraries(onnxvet PRIVATE onnxvet_cli)

# The program starts the worker, which opens the plug-in.
foreach(companion onnxvet-worker onnxvet_cuda)
  if(TARGET ${companion})
    add_dependencies(onnxvet ${companion})
  endif()
endforeach()

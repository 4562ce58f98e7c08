# Everything finds the rest by this layout: programs in bin/, libraries in lib/.
install(TARGETS onnxvet onnxvet-worker DESTINATION bin)
if(TARGET onnxvet_cuda)
  install(TARGETS onnxvet_cuda DESTINATION lib)
endif()
if(SKBUILD)
  return()
endif()

# The library for C++ programs. It exports the functions of include/ and hides its dependencies.
add_library(onnxvet_shared SHARED include/onnxvet/onnxvet.h)
set_target_properties(onnxvet_shared PROPERTIES OUTPUT_NAME onnxvet EXPORT_NAME onnxvet LINKER_LANGUAGE CXX
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(onnxvet_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,onnxvet_commands,onnxvet_report>)
set_property(TARGET onnxvet_shared PROPERTY LINK_LIBRARY_OVERRIDE WHOLE_ARCHIVE onnxvet_report)
target_link_options(onnxvet_shared PRIVATE LINKER:--no-undefined)
target_include_directories(onnxvet_shared INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(onnxvet_shared INTERFACE cxx_std_20)

# An installation goes on using the environment's libraries.
set_property(TARGET onnxvet onnxvet-worker onnxvet_shared APPEND PROPERTY INSTALL_RPATH ${ENVIRONMENT_LIBRARIES})
# conda-forge's linker looks for a library's own search path under its sysroot.
target_link_options(onnxvet_shared INTERFACE LINKER:-rpath-link,${ENVIRONMENT_LIBRARIES}:${ONNX_LIBRARY_DIR})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(onnxvetConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS onnxvet_shared EXPORT onnxvet DESTINATION lib)
install(DIRECTORY include/onnxvet DESTINATION include)
install(EXPORT onnxvet FILE onnxvetConfig.cmake NAMESPACE onnxvet:: DESTINATION lib/cmake/onnxvet)
install(FILES ${PROJECT_BINARY_DIR}/onnxvetConfigVersion.cmake DESTINATION lib/cmake/onnxvet)

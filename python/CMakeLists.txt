find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The wheel needs Python's headers (Debian: python3-dev) and nanobind")
  endif()
  message(STATUS "Python's headers or nanobind were not found: the Python module is left out")
  return()
endif()

# Debian's pyconfig.h includes another from /usr/include, which conda-forge's compiler does not search.
add_compile_options(-idirafter/usr/include)
# The domain keeps our types and exceptions apart from those of onnx, which uses nanobind too.
nanobind_add_module(onnxvet_python STABLE_ABI NB_DOMAIN onnxvet NB_SUPPRESS_WARNINGS module.cc)
target_link_libraries(onnxvet_python PRIVATE onnxvet_commands)
target_link_options(onnxvet_python PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(onnxvet_python onnxvet)

# The build folder holds the package as the wheel lays it out, so that tests import it from there.
set(package ${CMAKE_CURRENT_BINARY_DIR}/onnxvet)
set_target_properties(onnxvet_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS onnxvet/*.py onnxvet/*.pyi onnxvet/py.typed)
foreach(source ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS onnxvet_python DESTINATION .)
  install(FILES onnxvet_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${Python_EXECUTABLE}\"
    \"${CMAKE_CURRENT_SOURCE_DIR}/backend/bundle_libraries.py\" \"\${CMAKE_INSTALL_PREFIX}\" \"$ENV{ONNXVET_ENV}\")")
endif()

# onnxvet_library(NAME [EXCLUDE regex]): the static library onnxvet_NAME, from every .cc below this folder.
function(onnxvet_library name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  add_library(onnxvet_${name} STATIC ${sources})
endfunction()

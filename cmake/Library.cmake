# onnxvet_floor(FOLDER [ON folder...] [EXCLUDE regex]): the static library onnxvet_FOLDER, from every .cc below this
# folder. It stands on the floors named and on theirs, and the build fails if it includes from any other.
function(onnxvet_floor name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "ON" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  add_library(onnxvet_${name} STATIC ${sources})
  foreach(floor ${ARG_ON})
    target_link_libraries(onnxvet_${name} PUBLIC onnxvet_${floor})
  endforeach()
  onnxvet_check_includes(${name} ${CMAKE_CURRENT_SOURCE_DIR} ${ARG_ON})
  add_dependencies(onnxvet_${name} onnxvet_${name}_includes)
endfunction()

# The target onnxvet_NAME_includes, which holds the files in `folder` to the floors that follow, and to theirs.
function(onnxvet_check_includes name folder)
  set(visible onnxvet ${name})
  foreach(floor ${ARGN})
    get_target_property(below onnxvet_${floor}_includes VISIBLE_FOLDERS)
    list(APPEND visible ${below})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  list(JOIN visible "," visible_text)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  add_custom_command(OUTPUT ${name}.includes-checked DEPENDS ${files} ${script} COMMENT "Checking the includes of ${name}"
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DVISIBLE=${visible_text} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.includes-checked VERBATIM)
  add_custom_target(onnxvet_${name}_includes ALL DEPENDS ${name}.includes-checked)
  set_target_properties(onnxvet_${name}_includes PROPERTIES VISIBLE_FOLDERS "${visible}")
endfunction()

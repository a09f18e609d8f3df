# Sets `result` to every C file under the given folders, so that a new file needs no edit to the build.
function(kiln_sources result)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  if(NOT sources) # until every folder has sources
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.c CONTENT "")
    set(sources ${PROJECT_BINARY_DIR}/empty.c)
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Adds rules that copy the files under `from` that match `pattern` to `to`, and appends the copies to `list`.
function(kiln_mirror list from to pattern)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${from} ${from}/${pattern})
  foreach(name IN LISTS names)
    add_custom_command(OUTPUT ${to}/${name} DEPENDS ${from}/${name} VERBATIM
      COMMAND ${CMAKE_COMMAND} -E copy ${from}/${name} ${to}/${name})
    list(APPEND ${list} ${to}/${name})
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

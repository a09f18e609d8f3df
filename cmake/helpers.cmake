# Sets `result` to every C file under the given folders, so that a new file needs no edit to the build.
function(kiln_sources result)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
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

# Adds `target`, which compiles each C file in `from` to a package in `to`, with a copy of its source beside it.
function(kiln_operators target from to)
  kiln_mirror(products ${from} ${to} *.[ch])
  file(GLOB sources CONFIGURE_DEPENDS ${from}/*.c)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM op)
    add_custom_command(OUTPUT ${to}/${op}.so BYPRODUCTS ${to}/${op}.o ${to}/${op}.h
      COMMAND kiln-compile ${source} --target ${KILN_OP_TARGETS} --name ${op} -o ${to}
              --depfile ${to}/${op}.d $<$<BOOL:${KILN_SANITIZE}>:--sanitize>
      DEPENDS kiln-compile ${source} ${KILN_HEADERS}
      DEPFILE ${to}/${op}.d
      COMMENT "Compiling operator ${op} for ${KILN_OP_TARGETS}"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND products ${to}/${op}.so)
  endforeach()
  add_custom_target(${target} ALL DEPENDS ${products})
endfunction()

# Each operator becomes a package. Its source is copied beside it, for `kiln compile OP`.
set(folder ${CMAKE_CURRENT_BINARY_DIR})
kiln_mirror(products ${CMAKE_CURRENT_SOURCE_DIR} ${folder} *.[ch])

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM op)
  add_custom_command(OUTPUT ${folder}/${op}.so BYPRODUCTS ${folder}/${op}.o ${folder}/${op}.h
    COMMAND kiln-compile ${source} --target ${KILN_OP_TARGETS} --name ${op} -o ${folder}
            --depfile ${folder}/${op}.d $<$<BOOL:${KILN_SANITIZE}>:--sanitize>
    DEPENDS kiln-compile ${source} ${KILN_HEADERS}
    DEPFILE ${folder}/${op}.d
    COMMENT "Compiling operator ${op} for ${KILN_OP_TARGETS}"
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND products ${folder}/${op}.so)
endforeach()
add_custom_target(kiln_ops ALL DEPENDS ${products})

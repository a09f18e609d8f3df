kiln_sources(sources .)
add_library(kiln_dsl STATIC ${sources})
target_link_libraries(kiln_dsl PUBLIC kiln_codegen ${KILN_LIBCLANG_LIBRARY})

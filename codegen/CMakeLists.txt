find_path(KILN_SPIRV_HEADERS_DIR spirv/unified1/spirv.h REQUIRED)
find_path(KILN_SPIRV_TOOLS_DIR spirv-tools/libspirv.h REQUIRED)
find_library(KILN_SPIRV_TOOLS_LIBRARY NAMES SPIRV-Tools SPIRV-Tools-shared REQUIRED)

kiln_sources(sources .)
add_library(kiln_codegen STATIC ${sources})
target_include_directories(kiln_codegen SYSTEM PUBLIC ${KILN_SPIRV_HEADERS_DIR} ${KILN_SPIRV_TOOLS_DIR})
target_link_libraries(kiln_codegen PUBLIC kiln_static kiln_llvm ${KILN_SPIRV_TOOLS_LIBRARY} stdc++ m)

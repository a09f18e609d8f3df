# libkiln.a and libkiln.so need only libc: Vulkan gives its headers here, and its loader at run time.
find_path(KILN_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)

kiln_sources(sources .)
add_library(kiln_runtime OBJECT ${sources})
target_include_directories(kiln_runtime SYSTEM PRIVATE ${KILN_VULKAN_INCLUDE_DIR})

add_library(kiln_static STATIC $<TARGET_OBJECTS:kiln_tiling> $<TARGET_OBJECTS:kiln_runtime>)
add_library(kiln_shared SHARED $<TARGET_OBJECTS:kiln_tiling> $<TARGET_OBJECTS:kiln_runtime>)
set_target_properties(kiln_static kiln_shared PROPERTIES OUTPUT_NAME kiln
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT KILN_SANITIZE) # the sanitizers' runtime lives in the program
  target_link_options(kiln_shared PRIVATE LINKER:-z,defs)
endif()

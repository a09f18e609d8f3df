cmake_minimum_required(VERSION 3.25)

# Kiln needs Clang 22 anyway, so that is the default compiler; GCC 12 works too.
if(NOT DEFINED CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  set(CMAKE_C_COMPILER clang-22)
endif()
set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Debug, Release or RelWithDebInfo")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g" CACHE STRING "Optimised, with assertions")
project(kiln LANGUAGES C)

option(KILN_SANITIZE "Build everything, operators too, with AddressSanitizer and UBSan" OFF)
option(KILN_TESTS "Build the tests, which need Criterion" ON)
set(KILN_OP_TARGETS "vulkan,vulkan1.1,twin" CACHE STRING "The profiles that the operator library is compiled for")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)
if(KILN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

set(KILN_INCLUDE_DIRS
  ${PROJECT_SOURCE_DIR}/tiling/include ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_SOURCE_DIR}/dsl/include)
include_directories(${PROJECT_SOURCE_DIR} ${KILN_INCLUDE_DIRS})

include(cmake/helpers.cmake)
include(cmake/llvm.cmake)

# include/kiln/ holds all public headers; the compiler looks for them beside itself.
foreach(folder IN LISTS KILN_INCLUDE_DIRS)
  kiln_mirror(KILN_HEADERS ${folder} ${PROJECT_BINARY_DIR}/include *.h)
endforeach()
add_custom_target(kiln_headers ALL DEPENDS ${KILN_HEADERS})

add_subdirectory(tiling)
add_subdirectory(runtime)
add_subdirectory(codegen)
add_subdirectory(dsl)
add_subdirectory(tools)
add_subdirectory(ops)
if(KILN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

cmake_minimum_required(VERSION 3.22)
project(milane VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A compiler and graph DSL for MIL, the language of Apple's Neural Engine")

option(MILANE_TESTS "Build the tests, the examples and the ANE test double" ${PROJECT_IS_TOP_LEVEL})
option(MILANE_WERROR "Treat compiler warnings as errors" OFF)
option(MILANE_PRECOMPILE "Precompile common headers" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Settings)
include(Dependencies)
include(Module)

add_subdirectory(ir)
add_subdirectory(grammar)
add_subdirectory(passes)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(cli)

if(MILANE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  if(MILANE_PRECOMPILE)
    include(PrecompiledHeaders)
  endif()
endif()

# For a build that starts from nothing, as in CI, where each source would read the same headers again.
# A developer's build goes without: precompiled headers defeat ccache, and hide a missing #include.

function(milane_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # Only then does GCC 12 report these inside libstdc++'s own std::string.
    target_compile_options(${target} PRIVATE -Wno-array-bounds -Wno-stringop-overflow)
  endif()
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}")
    get_source_file_property(options "${source}" TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    # The header suits only the options that it was compiled with.
    if(options)
      set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

set(libraries <algorithm> <cmath> <filesystem> <functional> <map> <set> <span> <variant> <fmt/ranges.h>
              <llvm/ADT/STLExtras.h>)
set(ir ${libraries} "${PROJECT_SOURCE_DIR}/ir/eval/known_values.h" "${PROJECT_SOURCE_DIR}/ir/op_builder.h")
foreach(target IN ITEMS milane_support milane_builder milane_models milane)
  milane_precompile(${target} ${libraries})
endforeach()
foreach(module IN ITEMS ir target formats grammar passes codegen runtime tools)
  milane_precompile(milane_${module} ${ir})
endforeach()
if(MILANE_TESTS)
  foreach(target IN ITEMS milane_test_harness ir_tests passes_tests runtime_tests tools_tests cli_tests)
    milane_precompile(${target} ${ir} <gtest/gtest.h>)
  endforeach()
endif()

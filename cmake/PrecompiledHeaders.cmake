# For builds without optimisation, which spend most of their time on headers. The usual build goes
# without: precompiled headers defeat ccache, and hide a missing #include.

set(common <algorithm> <cmath> <filesystem> <map> <fmt/ranges.h> <llvm/ADT/STLExtras.h>
           "${PROJECT_SOURCE_DIR}/ir/known_values.h" "${PROJECT_SOURCE_DIR}/ir/op_builder.h")
foreach(target IN ITEMS milane_ir milane_passes milane_runtime)
  target_precompile_headers(${target} PRIVATE ${common})
endforeach()
if(MILANE_TESTS)
  foreach(target IN ITEMS milane_test_harness passes_tests runtime_tests)
    target_precompile_headers(${target} PRIVATE ${common} <gtest/gtest.h>)
  endforeach()
endif()

# For builds without optimisation, which spend most of their time on headers. The usual build goes
# without: precompiled headers defeat ccache, and hide a missing #include.

set(common <algorithm> <cmath> <filesystem> <map> <fmt/ranges.h> <llvm/ADT/STLExtras.h>
           "${PROJECT_SOURCE_DIR}/ir/eval/known_values.h" "${PROJECT_SOURCE_DIR}/ir/op_builder.h")
foreach(target IN ITEMS milane_ir milane_passes milane_runtime milane_tools)
  target_precompile_headers(${target} PRIVATE ${common})
endforeach()
if(MILANE_TESTS)
  foreach(target IN ITEMS milane_test_harness ir_tests passes_tests runtime_tests cli_tests)
    target_precompile_headers(${target} PRIVATE ${common} <gtest/gtest.h>)
  endforeach()
endif()

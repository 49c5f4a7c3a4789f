milane_module(codegen USES ir)

# Clang cannot compile LLVM 14's JSON.h as C++20, so the one file that includes it is C++17.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)

set_source_files_properties(report.cpp PROPERTIES COMPILE_DEFINITIONS
                            MILANE_VERSION="${PROJECT_VERSION}")

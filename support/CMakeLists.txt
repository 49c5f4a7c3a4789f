milane_module(support)
target_link_libraries(milane_support PUBLIC fmt::fmt milane_llvm Threads::Threads)

# Clang cannot compile LLVM 14's JSON.h as C++20, so the one file that includes it is C++17.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -std=c++17 SKIP_PRECOMPILE_HEADERS ON)

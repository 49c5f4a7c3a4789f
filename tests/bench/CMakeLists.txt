# Benchmarks print ratios, and no test depends on them. `./dev bench` runs them.
add_executable(packing_bench packing.cpp)
target_link_libraries(packing_bench PRIVATE milane_runtime)

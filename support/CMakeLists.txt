milane_module(support)
target_link_libraries(milane_support PUBLIC fmt::fmt milane_llvm nlohmann_json::nlohmann_json Threads::Threads)

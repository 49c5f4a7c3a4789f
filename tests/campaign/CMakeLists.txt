# Random programs by the million. `./dev campaign` runs it.
add_executable(campaign campaign.cpp)
target_link_libraries(campaign PRIVATE milane_test_harness)
milane_fast_allocator(campaign)

# A user's project, built against an installed milane.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(milane REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE milane::milane)

add_executable(dynamic main.cpp)
target_link_libraries(dynamic PRIVATE milane::shared)

# The static library, inside a shared one of the user's own. That brings `main` along.
add_library(plugin SHARED main.cpp)
target_link_libraries(plugin PRIVATE milane::milane)
file(TOUCH "${PROJECT_BINARY_DIR}/host.cpp")
add_executable(host "${PROJECT_BINARY_DIR}/host.cpp")
target_link_libraries(host PRIVATE plugin)

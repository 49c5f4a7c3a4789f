# A user's project, built against an installed milane.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(milane REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE milane::milane)

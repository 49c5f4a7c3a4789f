find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/allocator[.]cpp$")
add_executable(milane ${sources})
target_include_directories(milane PRIVATE .)
target_link_libraries(milane PRIVATE milane_tools CLI11::CLI11)

# A sanitizer brings an allocator of its own.
function(milane_fast_allocator target)
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT CMAKE_BUILD_TYPE STREQUAL "Fuzz")
    find_package(mimalloc REQUIRED)
    target_sources(${target} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/allocator.cpp")
    target_link_libraries(${target} PRIVATE mimalloc)
  endif()
endfunction()
milane_fast_allocator(milane)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/linux/")
add_executable(milane ${sources})
target_include_directories(milane PRIVATE .)
target_compile_definitions(milane PRIVATE MILANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(milane PRIVATE milane::milane milane_tools fmt::fmt)

if(MILANE_TUNED_COMMAND AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_BUILD_TYPE STREQUAL "Release" AND
   NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_sources(milane PRIVATE linux/allocator.cpp)

  # Loading shared libraries takes longer than checking a small file. With their code in the command,
  # the linker drops them. libgcc stays shared, since exceptions cross into the test double.
  target_sources(milane PRIVATE linux/fmt_library.cpp)
  target_link_options(milane PRIVATE -no-pie)  # As for GCC itself: relocating it would show.
  foreach(name IN ITEMS stdc++ z tinfo)
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=lib${name}.a OUTPUT_VARIABLE archive
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT IS_ABSOLUTE "${archive}")
      continue()
    elseif(name STREQUAL "stdc++")
      target_link_options(milane PRIVATE -static-libstdc++)
    else()
      target_link_options(milane PRIVATE "-Wl,--whole-archive,${archive},--no-whole-archive")
    endif()
    file(REAL_PATH "${archive}" archive)
    set_property(TARGET milane APPEND PROPERTY MILANE_BUNDLED_ARCHIVES "${archive}")
  endforeach()
endif()

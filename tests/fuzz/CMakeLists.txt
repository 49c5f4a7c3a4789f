# Each NAME.cpp here becomes bin/fuzz_NAME. In a build of type Fuzz that is a libFuzzer program. In
# any other it runs the target's seeds, as a test.

add_library(milane_fuzz_libfuzzer OBJECT harness/libfuzzer.cpp)
add_library(milane_fuzz_replay OBJECT harness/replay.cpp)
add_library(milane_fuzz_harness STATIC harness/mil_mutation.cpp harness/rehearsal.cpp)
target_link_libraries(milane_fuzz_harness PUBLIC milane_codegen milane_test_support)
target_link_libraries(milane_fuzz_libfuzzer PUBLIC milane_fuzz_harness)
target_link_libraries(milane_fuzz_replay PUBLIC milane_fuzz_harness)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  if(CMAKE_BUILD_TYPE STREQUAL "Fuzz")
    target_link_libraries(fuzz_${name} PRIVATE milane_fuzz_libfuzzer -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE milane_fuzz_replay milane_runtime)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name})
  endif()
endforeach()

if(CMAKE_BUILD_TYPE STREQUAL "Fuzz")
  target_precompile_headers(milane_ir PRIVATE <algorithm> <cmath> "${PROJECT_SOURCE_DIR}/ir/call.h")

  # Linking the runtime for one of its readers would also build the devices and every pass.
  function(milane_fuzz_sources target pattern)
    get_target_property(sources milane_runtime SOURCES)
    list(FILTER sources INCLUDE REGEX "${pattern}")
    list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/runtime/")
    target_sources(${target} PRIVATE ${sources})
    target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:milane_runtime,INCLUDE_DIRECTORIES>)
    target_link_libraries(${target} PRIVATE ZLIB::ZLIB)
  endfunction()
  milane_fuzz_sources(fuzz_npz "^npz")
  milane_fuzz_sources(fuzz_safetensors "^(npz|safetensors|weights)")
endif()

# Each NAME.cpp here becomes bin/fuzz_NAME. In a build of type Fuzz that is a libFuzzer program. In
# any other it runs the target's seeds, as a test.

add_library(milane_fuzz_libfuzzer OBJECT harness/libfuzzer.cpp)
add_library(milane_fuzz_replay OBJECT harness/replay.cpp)
add_library(milane_fuzz_harness STATIC harness/mil_mutation.cpp harness/rehearsal.cpp)
target_link_libraries(milane_fuzz_harness PUBLIC milane_test_harness)
target_link_libraries(milane_fuzz_libfuzzer PUBLIC milane_fuzz_harness)
target_link_libraries(milane_fuzz_replay PUBLIC milane_fuzz_harness)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  if(CMAKE_BUILD_TYPE STREQUAL "Fuzz")
    target_link_libraries(fuzz_${name} PRIVATE milane_fuzz_libfuzzer -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE milane_fuzz_replay)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name})
  endif()
endforeach()
target_link_libraries(fuzz_onnx PRIVATE milane_protobuf)
target_link_libraries(fuzz_package PRIVATE milane_protobuf)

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
target_link_libraries(fuzz_package PRIVATE milane_protobuf)

if(CMAKE_BUILD_TYPE STREQUAL "Fuzz")
  # Of the passes, the tests' support needs only the seeded inputs.
  get_target_property(support milane_test_support SOURCES)
  list(FILTER support EXCLUDE REGEX "/support/random")
  foreach(property IN ITEMS LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    get_target_property(libraries milane_test_support ${property})
    list(REMOVE_ITEM libraries milane_passes)
    set_property(TARGET milane_test_support PROPERTY ${property} ${libraries})
  endforeach()
  set_property(TARGET milane_test_support PROPERTY SOURCES ${support}
               "${PROJECT_SOURCE_DIR}/passes/verify/seeded_inputs.cpp")
  target_include_directories(milane_test_support PUBLIC $<TARGET_PROPERTY:milane_passes,INCLUDE_DIRECTORIES>)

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

find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp)
add_library(milane_test_support STATIC ${sources})
target_include_directories(milane_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(milane_test_support PRIVATE MILANE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(milane_test_support PUBLIC milane_grammar milane_passes GTest::gtest
                      PRIVATE milane_codegen ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_subdirectory(ane_double)
set(ane_double_path "")
if(TARGET ane_double)
  set(ane_double_path "$<TARGET_FILE:ane_double>")
  add_dependencies(milane_test_support ane_double)
endif()
set_property(SOURCE support/ane_double.cpp PROPERTY COMPILE_DEFINITIONS
             MILANE_ANE_DOUBLE="${ane_double_path}")

# milane_test(FOLDER library...) builds every source under FOLDER into bin/FOLDER_tests.
function(milane_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} milane_test_support GTest::gtest_main)
  gtest_discover_tests(${folder}_tests TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT "MILANE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")
endfunction()

# Tests spend their time in the product, so their own code is not worth optimising.
add_compile_options($<$<CONFIG:Release>:-O0>)
target_compile_options(milane_test_support PRIVATE $<$<CONFIG:Release>:-O0>)
# Except for the loops over every element of every random program.
set_property(SOURCE support/random/conditioning.cpp support/random/draft.cpp
             PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

milane_test(ir milane_ir)
milane_test(builder milane_builder milane_runtime)
milane_test(passes milane_passes milane_codegen)
milane_test(codegen milane_codegen)
milane_test(runtime milane_runtime milane_builder)
milane_test(package milane_runtime milane_protobuf)
milane_test(docs milane_passes)

milane_test(training milane_runtime milane_builder)
target_compile_definitions(training_tests PRIVATE
                           MILANE_TRAINING_GUIDE="${PROJECT_SOURCE_DIR}/docs/training.md")
add_test(NAME examples.train COMMAND train cpu)
if(TARGET ane_double)
  add_test(NAME examples.train_on_the_double COMMAND train ane)
  set_tests_properties(examples.train_on_the_double PROPERTIES ENVIRONMENT
                       "MILANE_ANE_LIBRARY=${ane_double_path};MILANE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")
endif()
add_executable(oracle_gradients oracle/gradients.cpp)
target_link_libraries(oracle_gradients PRIVATE milane::milane)

milane_test(cli milane_runtime milane_builder)
target_compile_definitions(cli_tests PRIVATE MILANE_COMMAND="$<TARGET_FILE:milane>")
add_dependencies(cli_tests milane)

milane_test(gpt2 milane::milane)
target_include_directories(gpt2_tests PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(gpt2_tests PRIVATE MILANE_GPT2="$<TARGET_FILE:gpt2>")
add_dependencies(gpt2_tests gpt2)

add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(install)

include(DocPrograms)
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/README.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/api.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/builder.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/training.md")
milane_test(grammar milane_grammar)

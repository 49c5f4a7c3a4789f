find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS harness/*.cpp)
add_library(milane_test_harness STATIC ${sources})
target_include_directories(milane_test_harness PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(milane_test_harness PRIVATE MILANE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(milane_test_harness PUBLIC milane_tools GTest::gtest
                      PRIVATE milane_flatbuffers milane_protobuf ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_subdirectory(ane_double)
set(ane_double_path "")
if(TARGET ane_double)
  set(ane_double_path "$<TARGET_FILE:ane_double>")
  add_dependencies(milane_test_harness ane_double)
endif()
set_property(SOURCE harness/ane_double.cpp PROPERTY COMPILE_DEFINITIONS
             MILANE_ANE_DOUBLE="${ane_double_path}")

# milane_test(FOLDER library...) builds every source under FOLDER into bin/FOLDER_tests.
function(milane_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} milane_test_harness GTest::gtest_main)
  gtest_discover_tests(${folder}_tests TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT "MILANE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")
endfunction()

# Tests spend their time in the product, so their own code is not worth optimising.
add_compile_options($<$<CONFIG:Release,Fuzz>:-O0>)
target_compile_options(milane_test_harness PRIVATE $<$<CONFIG:Release>:-O0>)
# Except for what makes the random programs, of which there may be a million.
file(GLOB sources CONFIGURE_DEPENDS harness/random/*.cpp harness/random_*.cpp)
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

milane_test(support)
milane_test(ir)
milane_test(target)
milane_test(formats)
milane_test(grammar milane_antlr)
# The lexer that ANTLR makes of Mil.g4 is the reference for milane's own.
set(generated "${PROJECT_BINARY_DIR}/grammar/generated")
set_source_files_properties("${generated}/MilLexer.cpp" PROPERTIES GENERATED ON COMPILE_OPTIONS "-w;-fno-char8_t")
add_library(reference_lexer OBJECT "${generated}/MilLexer.cpp")
target_include_directories(reference_lexer SYSTEM PUBLIC "${generated}")
target_link_libraries(reference_lexer PRIVATE milane_antlr milane_grammar)
add_dependencies(reference_lexer milane_grammar)
target_link_libraries(grammar_tests PRIVATE reference_lexer)
milane_test(passes)
milane_test(codegen milane_protobuf)
milane_test(runtime)
milane_test(models)
milane_test(tools)
milane_test(docs)

add_test(NAME examples.train COMMAND train cpu)
if(TARGET ane_double)
  add_test(NAME examples.train_on_the_double COMMAND train ane)
  set_tests_properties(examples.train_on_the_double PROPERTIES ENVIRONMENT
                       "MILANE_ANE_LIBRARY=${ane_double_path};MILANE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")
endif()
add_executable(oracle_gradients oracle/gradients.cpp)
target_link_libraries(oracle_gradients PRIVATE milane::shared)

milane_test(cli)
target_compile_definitions(cli_tests PRIVATE MILANE_COMMAND="$<TARGET_FILE:milane>")
add_dependencies(cli_tests milane)

add_subdirectory(bench)
add_subdirectory(bindings)
add_subdirectory(campaign)
add_subdirectory(fuzz)
add_subdirectory(install)

include(DocPrograms)
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/README.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/api.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/builder.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/c.md")
milane_test_doc_programs("${PROJECT_SOURCE_DIR}/docs/training.md")

# The C interface is tested from plain C99, and the Python package by pytest.
set(checkpoint "${CMAKE_CURRENT_BINARY_DIR}/checkpoint")
add_executable(write_checkpoint write_checkpoint.cpp)
target_link_libraries(write_checkpoint PRIVATE milane_test_harness)
add_test(NAME bindings.checkpoint COMMAND write_checkpoint "${checkpoint}")
set_tests_properties(bindings.checkpoint PROPERTIES FIXTURES_SETUP checkpoint)

add_executable(c_test c_test.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_test PRIVATE -pedantic)
target_link_libraries(c_test PRIVATE milane::shared Threads::Threads)
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  # That sees every allocation and copy in the library too.
  target_compile_options(c_test PRIVATE -fsanitize=address)
  target_link_options(c_test PRIVATE -fsanitize=address)
endif()
add_test(NAME bindings.c COMMAND c_test "${checkpoint}")
set(tests bindings.c)

if(MILANE_PYTHON)
  add_test(NAME bindings.python COMMAND "${MILANE_PYTHON_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider
                                        "${CMAKE_CURRENT_SOURCE_DIR}")
  list(APPEND tests bindings.python)
endif()
set_tests_properties(${tests} PROPERTIES FIXTURES_REQUIRED checkpoint ENVIRONMENT
  "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CHECKPOINT=${checkpoint};MILANE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")

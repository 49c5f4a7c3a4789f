file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE milane::shared)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
endforeach()

# These check their own numbers, and say so in their exit status.
add_test(NAME examples.attention COMMAND attention)
add_test(NAME examples.demo COMMAND demo "${CMAKE_CURRENT_BINARY_DIR}/demo-output")
add_test(NAME examples.matmul COMMAND matmul)

foreach(shell IN ITEMS bash zsh fish)
  add_test(NAME install.completions.${shell}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_completions" $<TARGET_FILE:milane> ${shell})
  set_tests_properties(install.completions.${shell} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

if(MILANE_INSTALL AND NOT CMAKE_BUILD_TYPE STREQUAL "Fuzz")
  add_test(NAME install.find_package
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_install" "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}"
                   -G "${CMAKE_GENERATOR}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
                   "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}"
                   "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
                   "-DCMAKE_CXX_STANDARD_LIBRARIES=${CMAKE_CXX_STANDARD_LIBRARIES}")
endif()

# Never built: it tells the linters how the consumer is compiled.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(install_consumer PRIVATE milane::milane)

milane_module(runtime USES grammar passes codegen LINKS ${CMAKE_DL_LIBS})
target_link_libraries(milane_runtime INTERFACE $<LINK_ONLY:milane_builder>)  # For training/.
set_source_files_properties(ane/packing.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# milane::milane is what a user's program links: all of the code, and only the public headers.
add_library(milane_api INTERFACE)
add_library(milane::milane ALIAS milane_api)
foreach(module IN ITEMS support ir target formats grammar passes codegen runtime)
  target_include_directories(milane_api INTERFACE "${PROJECT_SOURCE_DIR}/${module}/include")
endforeach()
target_include_directories(milane_api INTERFACE "${PROJECT_SOURCE_DIR}/include"
                           "${PROJECT_BINARY_DIR}/generated/include")
target_compile_features(milane_api INTERFACE cxx_std_20)
target_link_libraries(milane_api INTERFACE $<LINK_ONLY:milane_runtime> $<LINK_ONLY:milane_builder>)

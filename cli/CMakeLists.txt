file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(milane ${sources})
target_compile_definitions(milane PRIVATE MILANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(milane PRIVATE CLI11::CLI11 fmt::fmt)

# The command sees what any user of the library sees: the public headers and nothing else.
foreach(module IN ITEMS ir grammar passes codegen runtime)
  target_include_directories(milane PRIVATE "${PROJECT_SOURCE_DIR}/${module}/include")
endforeach()
add_library(milane_code_only INTERFACE)
target_link_libraries(milane_code_only INTERFACE $<LINK_ONLY:milane_grammar> $<LINK_ONLY:milane_passes> $<LINK_ONLY:milane_codegen>)
target_link_libraries(milane PRIVATE milane_code_only)

# Parsing a command line needs no speed, and optimising CLI11 is slow.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)

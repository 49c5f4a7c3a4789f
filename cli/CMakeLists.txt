file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(milane ${sources})
target_include_directories(milane PRIVATE .)
target_compile_definitions(milane PRIVATE MILANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(milane PRIVATE milane::milane milane_tools CLI11::CLI11 fmt::fmt)

# Parsing a command line needs no speed, and CLI11 is slow to optimise. Not -O0: the linker would
# give every other file this one's unoptimised copies of the standard templates.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

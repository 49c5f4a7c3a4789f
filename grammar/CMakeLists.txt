milane_module(grammar USES formats LINKS milane_antlr milane_protobuf)

# The tool also writes a lexer, which only the tests compile: text/lexer.cpp takes its place.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${generated}/MilParser.cpp" "${generated}/MilParser.h" "${generated}/MilLexer.cpp"
  COMMAND ${MILANE_ANTLR_COMMAND} -package milane::grammar -o "${generated}" Mil.g4
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS Mil.g4
  COMMENT "Generating the MIL parser"
  VERBATIM)
target_sources(milane_grammar PRIVATE "${generated}/MilParser.cpp")
target_include_directories(milane_grammar SYSTEM PRIVATE "${generated}")
set_source_files_properties("${generated}/MilParser.cpp" PROPERTIES COMPILE_OPTIONS -w)

# Finds ANTLR's tool and its C++ runtime (the target milane_antlr), and checks that the two
# work together: distributions package them separately, often from different releases.

find_program(MILANE_ANTLR_TOOL NAMES antlr4 antlr REQUIRED)
find_path(MILANE_ANTLR_HEADERS antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
find_library(MILANE_ANTLR_RUNTIME antlr4-runtime REQUIRED)

milane_library(antlr "${MILANE_ANTLR_HEADERS}" "${MILANE_ANTLR_RUNTIME}" Threads::Threads)

set(MILANE_ANTLR_COMMAND "${MILANE_ANTLR_TOOL}" -Dlanguage=Cpp -no-listener -Werror -Xexact-output-dir)

function(milane_check_antlr)
  set(pair "${MILANE_ANTLR_TOOL} and ${MILANE_ANTLR_RUNTIME}")
  if(pair STREQUAL MILANE_ANTLR_CHECKED)
    return()
  endif()
  set(folder "${PROJECT_BINARY_DIR}/CMakeFiles/antlr-check")
  file(WRITE "${folder}/Probe.g4" "grammar Probe;\nstart : 'a'+ EOF;\n")
  # Making a parser loads the tool's tables, whose format differs between releases.
  file(WRITE "${folder}/main.cpp" "#include \"ProbeParser.cpp\"\nint main() { ProbeParser parser(nullptr); }\n")
  execute_process(COMMAND ${MILANE_ANTLR_COMMAND} -o "${folder}" "${folder}/Probe.g4"
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(status EQUAL 0)
    try_run(status compiles "${folder}/build" "${folder}/main.cpp" LINK_LIBRARIES milane_antlr
            COMPILE_OUTPUT_VARIABLE log RUN_OUTPUT_VARIABLE run_log)
  endif()
  if(NOT compiles OR NOT status EQUAL 0)
    message(FATAL_ERROR "${log}${run_log}\n${pair} do not work together. Install a tool and a runtime "
                        "of one release, or name them with MILANE_ANTLR_TOOL, MILANE_ANTLR_HEADERS "
                        "and MILANE_ANTLR_RUNTIME.")
  endif()
  set(MILANE_ANTLR_CHECKED "${pair}" CACHE INTERNAL "The ANTLR pair that is known to work")
endfunction()
milane_check_antlr()

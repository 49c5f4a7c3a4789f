# The ANE test double: Apple's private classes, on GNUstep. See docs/testing.md.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_BUILD_TYPE STREQUAL "Fuzz")
  return()
endif()

# CMake's own OBJC language would be one more compiler to find, and GCC's C driver does it all.
set(objc_options -x objective-c -std=gnu11 -fobjc-exceptions
                 -fconstant-string-class=NSConstantString)
find_path(MILANE_GNUSTEP_HEADERS Foundation/Foundation.h PATH_SUFFIXES GNUstep)
find_library(MILANE_GNUSTEP_LIBRARY gnustep-base)
execute_process(COMMAND "${CMAKE_C_COMPILER}" ${objc_options} -fsyntax-only -include objc/runtime.h
                        /dev/null
                RESULT_VARIABLE objc_failed OUTPUT_QUIET ERROR_QUIET)
if(objc_failed OR NOT MILANE_GNUSTEP_HEADERS OR NOT MILANE_GNUSTEP_LIBRARY)
  message(STATUS "Not building the ANE test double, which needs gobjc and libgnustep-base-dev")
  return()
endif()

file(GLOB objc_sources CONFIGURE_DEPENDS *.m)
file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
set_source_files_properties(${objc_sources} PROPERTIES LANGUAGE C COMPILE_OPTIONS "${objc_options}")

add_library(ane_double MODULE ${objc_sources} ${sources})
set_target_properties(ane_double PROPERTIES C_VISIBILITY_PRESET hidden)
# An NSException passes through the C sources on its way to the caller.
target_compile_options(ane_double PRIVATE -fexceptions)
target_include_directories(ane_double SYSTEM PRIVATE "${MILANE_GNUSTEP_HEADERS}")
target_link_libraries(ane_double PRIVATE milane_grammar milane_target "${MILANE_GNUSTEP_LIBRARY}" objc)
# Its copies of milane and LLVM must stay apart from those of the program that opens it.
target_link_options(ane_double PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)

# milane_module(NAME [USES module...] [LINKS library...] [EXCLUDE regex])
#
# Makes the static library milane_NAME from every source under the current folder. Code names an
# inner header from the project's root, as "ir/type.h", but the root is on no include path: each
# module exports a folder that holds only a link to itself. Including a header of a module that is
# not in USES therefore fails to compile.
function(milane_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "EXCLUDE" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
  if(module_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${module_EXCLUDE}")
  endif()
  list(TRANSFORM module_USES PREPEND milane_)

  set(view "${PROJECT_BINARY_DIR}/modules/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${name}" SYMBOLIC)

  add_library(milane_${name} STATIC ${sources})
  target_include_directories(milane_${name} PUBLIC "${view}" "${CMAKE_CURRENT_SOURCE_DIR}/include")
  target_link_libraries(milane_${name} PUBLIC ${module_USES} PRIVATE ${module_LINKS})
endfunction()

# Everything comes from the system's package manager. `./dev build` installs what is missing.

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# LLVM's own CMake package wants every library of LLVM and their dependencies. We need two static
# ones, and never libLLVM.so, which takes longer to load than `milane check` takes to run.
find_program(MILANE_LLVM_CONFIG llvm-config REQUIRED
             HINTS /opt/homebrew/opt/llvm/bin /usr/local/opt/llvm/bin)
function(milane_llvm_config variable)
  execute_process(COMMAND "${MILANE_LLVM_CONFIG}" --link-static ${ARGN} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()
milane_llvm_config(llvm_headers --includedir)
milane_llvm_config(llvm_libraries --libfiles support)
milane_llvm_config(llvm_system_libraries --system-libs support)
list(FILTER llvm_system_libraries EXCLUDE REGEX "xml2|z3")

add_library(milane_llvm INTERFACE IMPORTED)
target_include_directories(milane_llvm INTERFACE ${llvm_headers})
target_link_libraries(milane_llvm INTERFACE ${llvm_libraries} ${llvm_system_libraries})

# Newer releases of protobuf need Abseil, which only their own CMake package knows. Debian's has no
# such package.
find_package(Protobuf CONFIG QUIET)
add_library(milane_protobuf INTERFACE IMPORTED)
if(Protobuf_FOUND)
  target_link_libraries(milane_protobuf INTERFACE protobuf::libprotobuf-lite)
else()
  find_package(Protobuf MODULE REQUIRED)
  # The static runtime starts sooner, but is not compiled to go into a shared library.
  cmake_path(REPLACE_EXTENSION Protobuf_LITE_LIBRARY .a OUTPUT_VARIABLE static_protobuf)
  if(NOT EXISTS "${static_protobuf}")
    set(static_protobuf "${Protobuf_LITE_LIBRARY}")
  endif()
  target_include_directories(milane_protobuf INTERFACE ${Protobuf_INCLUDE_DIRS})
  target_link_libraries(milane_protobuf INTERFACE
    "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${static_protobuf},${Protobuf_LITE_LIBRARY}>")
endif()

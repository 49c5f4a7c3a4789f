# Everything comes from the system's package manager. `./dev build` installs what is missing.

find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)

# milane_library(NAME HEADERS LIBRARY...) wraps a dependency in the target milane_NAME.
function(milane_library name headers)
  add_library(milane_${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(milane_${name} INTERFACE ${headers})
  target_link_libraries(milane_${name} INTERFACE ${ARGN})
endfunction()

# libzip's own CMake package fails unless its commands are installed too.
find_path(MILANE_ZIP_HEADERS zip.h REQUIRED)
find_library(MILANE_ZIP_LIBRARY zip REQUIRED)
milane_library(zip "${MILANE_ZIP_HEADERS}" "${MILANE_ZIP_LIBRARY}")

# Only the headers of FlatBuffers are used. They must be of flatc's own release.
find_path(MILANE_FLATBUFFERS_HEADERS flatbuffers/flatbuffers.h REQUIRED)
find_program(MILANE_FLATC flatc REQUIRED HINTS "${MILANE_FLATBUFFERS_HEADERS}/../bin")
milane_library(flatbuffers "${MILANE_FLATBUFFERS_HEADERS}")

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
milane_llvm_config(llvm_archives --libfiles support)
milane_llvm_config(llvm_system_libraries --system-libs support)
# milane calls none of these, and Apple's linker would not find Homebrew's by a bare -l.
list(FILTER llvm_system_libraries EXCLUDE REGEX "(^-l|/lib)(xml2|z|z3|zstd)([.]|$)")
milane_library(llvm "${llvm_headers}" ${llvm_archives} ${llvm_system_libraries})

# Newer releases of protobuf need Abseil, which only their own CMake package knows. Debian's has no
# such package.
find_package(Protobuf CONFIG QUIET)
if(Protobuf_FOUND)
  set(protobuf_search CONFIG)
else()
  find_package(Protobuf MODULE REQUIRED)
endif()
milane_library(protobuf "" protobuf::libprotobuf-lite)

include(Antlr)

# Everything comes from the system's package manager. `./dev build` installs what is missing.

find_package(CLI11 REQUIRED)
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

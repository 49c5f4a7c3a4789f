# The package is put together in python/milane of the build folder, where the tests import it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(MILANE_PYTHON_EXECUTABLE "${Python_EXECUTABLE}" PARENT_SCOPE)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package "${PROJECT_BINARY_DIR}/python/milane")
file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS milane/*.py milane/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK "${module}" "${package}/${name}" SYMBOLIC)
endforeach()

add_executable(generate_python_ops generate_ops.cpp)
target_link_libraries(generate_python_ops PRIVATE milane_ir)
set_target_properties(generate_python_ops PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_command(OUTPUT "${package}/ops.py" COMMAND generate_python_ops > "${package}/ops.py"
                   DEPENDS generate_python_ops COMMENT "Generating milane.ops" VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_native PRIVATE milane_tools)
# Its functions only pass their arguments on, and take long to optimise.
target_compile_options(_native PRIVATE -O0)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")

nanobind_add_stub(milane_python MODULE milane._native OUTPUT "${package}/_native.pyi"
                  PYTHON_PATH "${PROJECT_BINARY_DIR}/python" DEPENDS _native "${package}/ops.py")

# What a wheel holds. `cmake --install` leaves it out.
set(in_wheel DESTINATION milane COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _native ${in_wheel})
install(FILES ${modules} "${package}/ops.py" "${package}/_native.pyi" ${in_wheel})
install(TARGETS milane ${in_wheel})

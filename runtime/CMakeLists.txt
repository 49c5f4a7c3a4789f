milane_module(runtime USES grammar passes codegen builder LINKS ${CMAKE_DL_LIBS})
target_include_directories(milane_runtime INTERFACE "${PROJECT_SOURCE_DIR}/include")
set_source_files_properties(ane/packing.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

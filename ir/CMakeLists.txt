milane_module(ir LINKS ${CMAKE_DL_LIBS} EXCLUDE "^builder/")
target_link_libraries(milane_ir PUBLIC fmt::fmt milane_llvm Threads::Threads)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# What a user's program links: milane::milane, which is static, or milane::shared. Each has all of
# the code up to models/ and the C interface, and only the public headers.

if(MILANE_INSTALL)
  include(GNUInstallDirs)  # It writes to the cache, which a parent project shares.
endif()
set(archive_folder "${CMAKE_INSTALL_LIBDIR}/milane")
set(objects "")
set(header_folders "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/generated/include")
foreach(module IN ITEMS support ir builder target formats grammar passes codegen runtime models c)
  list(APPEND objects "$<TARGET_OBJECTS:milane_${module}>")
  get_target_property(folder milane_${module} SOURCE_DIR)
  list(APPEND header_folders "${folder}/include")
endforeach()
list(REMOVE_DUPLICATES header_folders)

# LLVM keeps no ABI between releases, so its archives are installed beside ours.
set(links "")
foreach(archive IN LISTS llvm_archives)
  cmake_path(GET archive FILENAME name)
  list(APPEND links
       "$<BUILD_INTERFACE:${archive}>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${archive_folder}/${name}>")
endforeach()

foreach(kind IN ITEMS static shared)
  string(TOUPPER ${kind} type)
  add_library(milane_${kind} ${type} ${objects})
  add_dependencies(milane_${kind} milane_c)
  set_target_properties(milane_${kind} PROPERTIES OUTPUT_NAME milane LINKER_LANGUAGE CXX)
  target_compile_features(milane_${kind} INTERFACE cxx_std_20)
  target_include_directories(milane_${kind} INTERFACE "$<BUILD_INTERFACE:${header_folders}>")
  target_link_libraries(milane_${kind} PRIVATE ${links} ${llvm_system_libraries} fmt::fmt
                        protobuf::libprotobuf-lite "${MILANE_ANTLR_RUNTIME}" "${MILANE_ZIP_LIBRARY}"
                        Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
add_library(milane::milane ALIAS milane_static)
add_library(milane::shared ALIAS milane_shared)

# MILANE_API marks what is public. These lists keep back what LLVM and the standard library mark.
set_target_properties(milane_shared PROPERTIES SOVERSION "${PROJECT_VERSION}")
set(exports milane_* _ZN6milane* _ZNK6milane* _ZTIN6milane* _ZTSN6milane* _ZTVN6milane*)
if(APPLE)
  list(TRANSFORM exports PREPEND "LINKER:-exported_symbol,_")
  target_link_options(milane_shared PRIVATE ${exports})
else()
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/exports.map" CONTENT "{ global: ${exports}; local: *; };")
  target_link_options(milane_shared PRIVATE "LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map")
endif()

# All that `cmake --install` needs.
add_custom_target(milane_product)
add_dependencies(milane_product milane milane_static milane_shared)

# What `cmake --install` gives.

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/milane")
set(staging "${PROJECT_BINARY_DIR}/install")

set_target_properties(milane milane_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS milane)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(shells bash zsh fish)
set(places bash-completion/completions/milane zsh/site-functions/_milane
           fish/vendor_completions.d/milane.fish)
set(scripts "")
foreach(shell place IN ZIP_LISTS shells places)
  cmake_path(GET place PARENT_PATH folder)
  file(MAKE_DIRECTORY "${staging}/${folder}")
  add_custom_command(OUTPUT "${staging}/${place}" COMMAND milane completions ${shell} > "${staging}/${place}"
                     DEPENDS milane COMMENT "Generating completions for ${shell}" VERBATIM)
  install(FILES "${staging}/${place}" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}")
  list(APPEND scripts "${staging}/${place}")
endforeach()
add_custom_target(milane_completions ALL DEPENDS ${scripts})
add_dependencies(milane_product milane_completions)

list(TRANSFORM header_folders APPEND /milane)
install(DIRECTORY ${header_folders} TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN "*.modulemap")

set_target_properties(milane_static PROPERTIES EXPORT_NAME milane)
set_target_properties(milane_shared PROPERTIES EXPORT_NAME shared)
install(TARGETS milane_static milane_shared EXPORT milaneTargets ARCHIVE DESTINATION "${archive_folder}"
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES ${llvm_archives} DESTINATION "${archive_folder}")
install(EXPORT milaneTargets NAMESPACE milane:: DESTINATION "${package_folder}")
configure_package_config_file(cmake/milaneConfig.cmake.in "${staging}/milaneConfig.cmake"
                              INSTALL_DESTINATION "${package_folder}")
write_basic_package_version_file("${staging}/milaneConfigVersion.cmake" COMPATIBILITY SameMajorVersion)
install(FILES "${staging}/milaneConfig.cmake" "${staging}/milaneConfigVersion.cmake"
        DESTINATION "${package_folder}")

if(PROJECT_IS_TOP_LEVEL)
  include(Packages)
endif()

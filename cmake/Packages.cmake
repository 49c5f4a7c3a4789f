# CPack's settings: a tarball, and where there is dpkg a .deb. Install.cmake includes this.

set(CPACK_GENERATOR TGZ)
find_program(MILANE_DPKG_QUERY dpkg-query)
if(MILANE_DPKG_QUERY AND NOT APPLE)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_MILANE_DPKG_QUERY "${MILANE_DPKG_QUERY}")
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The milane project")
set(CPACK_PACKAGE_VENDOR "The milane project")
set(CPACK_PACKAGE_FILE_NAME "milane-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DESCRIPTION "The milane command checks, optimises, compiles and runs MIL programs.
The package also holds the C++ headers, static libraries and a CMake package.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

get_property(archives_in_command TARGET milane PROPERTY MILANE_BUNDLED_ARCHIVES)
set(CPACK_MILANE_BUNDLED_ARCHIVES ${bundled_archives} ${archives_in_command})
set(CPACK_MILANE_NEEDED_FILES ${needed_files})
set(CPACK_MILANE_DOCDIR "${CMAKE_INSTALL_DOCDIR}")
set(CPACK_MILANE_DATADIR "${CMAKE_INSTALL_DATADIR}")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/FinishPackage.cmake")
include(CPack)

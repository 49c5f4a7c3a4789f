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
The package also holds the C++ headers, a static and a shared library, and a CMake package.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# The last three are header libraries, which we pass on in compiled form.
set(CPACK_MILANE_BUNDLED_FILES ${llvm_archives} "${CLI11_DIR}" "${nlohmann_json_DIR}"
                               "${MILANE_FLATBUFFERS_HEADERS}/flatbuffers/flatbuffers.h")
set(CPACK_MILANE_NEEDED_FILES "${fmt_DIR}" "${Protobuf_LITE_LIBRARY}" "${MILANE_ANTLR_RUNTIME}"
                              "${MILANE_ZIP_LIBRARY}")
foreach(option IN LISTS llvm_system_libraries)
  string(REGEX REPLACE "^-l" "" name "${option}")
  unset(library)
  find_library(library "${name}" NO_CACHE)
  list(APPEND CPACK_MILANE_NEEDED_FILES "${library}")
endforeach()
set(CPACK_MILANE_DOCDIR "${CMAKE_INSTALL_DOCDIR}")
set(CPACK_MILANE_DATADIR "${CMAKE_INSTALL_DATADIR}")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/FinishPackage.cmake")
include(CPack)

# CPack runs this on the staged files, to add what only dpkg knows.

if(NOT CPACK_MILANE_DPKG_QUERY)
  return()
endif()
set(milane_prefix "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}")
set(milane_docs "${milane_prefix}/${CPACK_MILANE_DOCDIR}")

# The Debian packages that hold these files. A file of no package is passed over.
function(milane_owners variable)
  execute_process(COMMAND "${CPACK_MILANE_DPKG_QUERY}" --search ${ARGN} OUTPUT_VARIABLE lines ERROR_QUIET)
  string(REGEX MATCHALL "[^\n]+" owners "${lines}")
  list(TRANSFORM owners REPLACE "[:,].*" "")
  list(REMOVE_DUPLICATES owners)
  set(${variable} ${owners} PARENT_SCOPE)
endfunction()

# The licences of the libraries that we pass on.
milane_owners(milane_bundled ${CPACK_MILANE_BUNDLED_FILES})
foreach(owner IN LISTS milane_bundled)
  if(EXISTS "/usr/share/doc/${owner}/copyright")
    file(COPY_FILE "/usr/share/doc/${owner}/copyright" "${milane_docs}/copyright.${owner}")
  else()
    message(WARNING "The package lacks the licence of ${owner}, which is not in /usr/share/doc")
  endif()
endforeach()

if(CPACK_GENERATOR STREQUAL "DEB")
  file(RENAME "${milane_docs}/LICENSE" "${milane_docs}/copyright")
  # Debian's zsh reads site-functions only under /usr/local.
  set(milane_zsh "${milane_prefix}/${CPACK_MILANE_DATADIR}/zsh")
  file(RENAME "${milane_zsh}/site-functions" "${milane_zsh}/vendor-completions")
  # Linking milane::milane needs these, and the command does not.
  milane_owners(milane_needed ${CPACK_MILANE_NEEDED_FILES})
  list(JOIN milane_needed ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
endif()

# What `cmake --install` gives. The CMake package follows from what milane::milane links, so a new
# module or library needs no change here.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(archive_folder "${CMAKE_INSTALL_LIBDIR}/milane")
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/milane")
set(staging "${PROJECT_BINARY_DIR}/install")

set_target_properties(milane PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS milane)
install(FILES LICENSE README.md TYPE DOC)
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

get_target_property(header_folders milane_api INTERFACE_INCLUDE_DIRECTORIES)
list(TRANSFORM header_folders APPEND /milane)
install(DIRECTORY ${header_folders} TYPE INCLUDE FILES_MATCHING PATTERN "*.h")

# The name of the package that gave an imported target such as fmt::fmt.
function(milane_package_of target variable)
  string(REGEX REPLACE "::.*" "" namespace "${target}")
  string(TOLOWER "${namespace}" namespace)
  get_property(found GLOBAL PROPERTY PACKAGES_FOUND)
  foreach(package IN LISTS found)
    string(TOLOWER "${package}" name)
    if(name STREQUAL namespace)
      set(${variable} "${package}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "milane::milane links ${target}, but no package of that name was found")
endfunction()

set(exported "")          # Our targets.
set(wrappers "")          # Code that defines our imported targets, such as milane_llvm, again.
set(dependencies "")      # Calls of find_dependency.
set(bundled_archives "")  # Other projects' static libraries, which go into the package.
set(needed_files "")      # A file of each other library that linking needs.
set(pending milane_api)
set(seen "")
while(pending)
  list(POP_FRONT pending item)
  string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" item "${item}")
  # CMake puts "::@" markers around links that were added from another folder.
  if(item IN_LIST seen OR item MATCHES "^::@")
    continue()
  endif()
  list(APPEND seen "${item}")

  if(item MATCHES "^\\$<")
    # The user's build chooses among the files that a generator expression names.
    string(REGEX MATCHALL "/[^,>]+" files "${item}")
    list(APPEND pending ${files})
  elseif(item MATCHES "::")
    milane_package_of(${item} package)
    if(${package}_DIR)
      list(APPEND dependencies "find_dependency(${package} CONFIG)")
      list(APPEND needed_files "${${package}_DIR}")
    else()
      list(APPEND dependencies "find_dependency(${package})")
      list(APPEND needed_files ${${package}_LIBRARY_RELEASE})
    endif()
  elseif(TARGET "${item}")
    get_property(links TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(APPEND pending ${links})
    get_target_property(is_imported ${item} IMPORTED)
    if(is_imported)
      list(TRANSFORM links REPLACE "/[^,>]*/([^/,>]+[.]a)($|[,>])" "\${_milane_archives}/\\1\\2")
      string(APPEND wrappers "  add_library(${item} INTERFACE IMPORTED)\n"
             "  set_property(TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES \"${links}\")\n")
    else()
      list(APPEND exported ${item})
      get_property(folders TARGET ${item} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
      list(TRANSFORM folders REPLACE "^(/.+)$" "$<BUILD_INTERFACE:\\1>")
      set_property(TARGET ${item} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${folders})
    endif()
  elseif(item MATCHES "^/.*[.]a$")
    # Such libraries as LLVM keep no ABI between releases, so no other copy would do.
    cmake_path(GET item FILENAME name)
    file(REAL_PATH "${item}" archive)
    install(FILES "${archive}" DESTINATION "${archive_folder}" RENAME "${name}")
    list(APPEND bundled_archives "${archive}")
  elseif(IS_ABSOLUTE "${item}")
    list(APPEND needed_files "${item}")
  elseif(item MATCHES "^-l(.+)")
    unset(library)
    find_library(library "${CMAKE_MATCH_1}" NO_CACHE)
    if(library)
      list(APPEND needed_files "${library}")
    endif()
  endif()
endwhile()
list(REMOVE_DUPLICATES dependencies)
list(JOIN dependencies "\n" dependencies)

set_target_properties(milane_api PROPERTIES EXPORT_NAME milane)
target_include_directories(milane_api INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
install(TARGETS ${exported} EXPORT milaneTargets ARCHIVE DESTINATION "${archive_folder}")
install(EXPORT milaneTargets NAMESPACE milane:: DESTINATION "${package_folder}")
configure_package_config_file(cmake/milaneConfig.cmake.in "${staging}/milaneConfig.cmake"
                              INSTALL_DESTINATION "${package_folder}" PATH_VARS archive_folder)
write_basic_package_version_file("${staging}/milaneConfigVersion.cmake" COMPATIBILITY SameMajorVersion)
install(FILES "${staging}/milaneConfig.cmake" "${staging}/milaneConfigVersion.cmake"
        DESTINATION "${package_folder}")

if(PROJECT_IS_TOP_LEVEL)
  include(Packages)
endif()

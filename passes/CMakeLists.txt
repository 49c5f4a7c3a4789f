milane_module(passes USES ir)
target_compile_definitions(milane_passes PRIVATE MILANE_VERSION="${PROJECT_VERSION}")

# It scans every weight, which -O2 would not vectorise.
set_source_files_properties(ane/half_precision.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

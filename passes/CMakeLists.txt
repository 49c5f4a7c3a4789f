milane_module(passes USES target)

# It holds loops over elements, which -O2 would not vectorise.
set_source_files_properties(analysis/ranges/extent.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")

milane_module(passes USES target)

# They hold loops over elements, which -O2 would not vectorise.
set_source_files_properties(analysis/ranges/extent.cpp compress/coding.cpp compress/feedback.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")

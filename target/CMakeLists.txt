milane_module(target USES ir)

# These hold the loops over elements, which -O2 would not vectorise.
set_source_files_properties(sim/accumulator.cpp sim/numbers.cpp sim/products.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
# Each product there is exact, so a fused multiply-add changes no bit.
set_property(SOURCE sim/accumulator.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)

milane_module(models USES runtime)
# Findings about a checkpoint's ops name the lines that built them.
target_compile_options(milane_models PRIVATE "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/="
                       "-fmacro-prefix-map=${PROJECT_BINARY_DIR}/modules/models/=")

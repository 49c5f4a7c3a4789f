milane_module(passes USES ir)
target_compile_definitions(milane_passes PRIVATE MILANE_VERSION="${PROJECT_VERSION}")

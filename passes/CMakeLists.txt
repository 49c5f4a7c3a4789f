milane_module(passes USES target)
target_compile_definitions(milane_passes PRIVATE MILANE_VERSION="${PROJECT_VERSION}")

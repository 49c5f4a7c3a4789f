milane_module(tools USES runtime)
set_source_files_properties(report.cpp doctor/report.cpp PROPERTIES COMPILE_DEFINITIONS
                            MILANE_VERSION="${PROJECT_VERSION}")

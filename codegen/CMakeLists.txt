milane_module(codegen USES ir LINKS milane_protobuf)

set_source_files_properties(tools/report.cpp PROPERTIES COMPILE_DEFINITIONS
                            MILANE_VERSION="${PROJECT_VERSION}")

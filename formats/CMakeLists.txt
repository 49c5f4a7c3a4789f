milane_module(formats USES target LINKS milane_protobuf milane_zip)

# The reader and the writer of packages both include "generated/model.pb.h".
set(schema "${PROJECT_BINARY_DIR}/modules/formats/generated")
file(MAKE_DIRECTORY "${schema}")
add_custom_command(OUTPUT "${schema}/model.pb.cc" "${schema}/model.pb.h"
                   COMMAND protobuf::protoc "--cpp_out=${schema}" model.proto
                   WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/coreml"
                   DEPENDS coreml/model.proto COMMENT "Generating the package schema" VERBATIM)
target_sources(milane_formats PRIVATE "${schema}/model.pb.cc")
set_source_files_properties("${schema}/model.pb.cc" PROPERTIES COMPILE_OPTIONS "-w;-O1")

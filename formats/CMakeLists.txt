milane_module(formats USES target LINKS milane_flatbuffers milane_protobuf milane_zip)

# The reader and the writer of packages both include "generated/model.pb.h".
set(schema "${PROJECT_BINARY_DIR}/modules/formats/generated")
file(MAKE_DIRECTORY "${schema}")
add_custom_command(OUTPUT "${schema}/model.pb.cc" "${schema}/model.pb.h"
                   COMMAND protobuf::protoc "--cpp_out=${schema}" model.proto
                   WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/coreml"
                   DEPENDS coreml/model.proto COMMENT "Generating the package schema" VERBATIM)
target_sources(milane_formats PRIVATE "${schema}/model.pb.cc")
set_source_files_properties("${schema}/model.pb.cc" PROPERTIES COMPILE_OPTIONS "-w;-O1")

# The E5 reader includes <e5_generated.h>, as a system header: its warnings are not ours to mend.
set(e5 "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(OUTPUT "${e5}/e5_generated.h"
                   COMMAND "${MILANE_FLATC}" --cpp --scoped-enums --no-warnings -o "${e5}" e5.fbs
                   WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/e5"
                   DEPENDS e5/e5.fbs "${MILANE_FLATC}" COMMENT "Generating the E5 schema" VERBATIM)
target_sources(milane_formats PRIVATE "${e5}/e5_generated.h")
set_source_files_properties(e5/e5.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${e5}")

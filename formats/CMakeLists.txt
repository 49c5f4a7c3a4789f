milane_module(formats USES target LINKS milane_flatbuffers milane_protobuf milane_zip)

# Code includes these as "generated/model.pb.h" and "generated/onnx.pb.h".
set(generated "${PROJECT_BINARY_DIR}/modules/formats/generated")
file(MAKE_DIRECTORY "${generated}")
foreach(schema IN ITEMS coreml/model onnx/onnx)
  cmake_path(GET schema PARENT_PATH folder)
  cmake_path(GET schema FILENAME name)
  add_custom_command(OUTPUT "${generated}/${name}.pb.cc" "${generated}/${name}.pb.h"
                     COMMAND protobuf::protoc "--cpp_out=${generated}" ${name}.proto
                     WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${folder}"
                     DEPENDS ${schema}.proto COMMENT "Generating ${name}.pb.cc" VERBATIM)
  target_sources(milane_formats PRIVATE "${generated}/${name}.pb.cc")
  set_source_files_properties("${generated}/${name}.pb.cc" PROPERTIES COMPILE_OPTIONS "-w;-O1")
endforeach()

# The E5 reader includes <e5_generated.h>, as a system header: its warnings are not ours to mend.
set(e5 "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(OUTPUT "${e5}/e5_generated.h"
                   COMMAND "${MILANE_FLATC}" --cpp --scoped-enums --no-warnings -o "${e5}" e5.fbs
                   WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/e5"
                   DEPENDS e5/e5.fbs "${MILANE_FLATC}" COMMENT "Generating the E5 schema" VERBATIM)
target_sources(milane_formats PRIVATE "${e5}/e5_generated.h")
set_source_files_properties(e5/e5.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${e5}")

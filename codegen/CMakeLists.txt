milane_module(codegen USES formats LINKS milane_protobuf)

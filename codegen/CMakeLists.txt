milane_module(codegen USES grammar LINKS milane_protobuf)

milane_module(codegen USES ir)

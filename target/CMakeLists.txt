milane_module(target USES ir)

milane_module(c USES models)

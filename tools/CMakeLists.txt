milane_module(tools USES models)

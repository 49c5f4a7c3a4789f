milane_module(tools USES runtime)

milane_module(passes USES target)

milane_module(runtime USES codegen LINKS ZLIB::ZLIB)

kiln_sources(sources .)
add_library(kiln_tiling OBJECT ${sources})

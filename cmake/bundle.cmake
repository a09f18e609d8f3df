# A script: copies LIBRARY and all that it loads, except the C library's own parts, into the folder TO.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBRARY} RESOLVED_DEPENDENCIES_VAR needed
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|anl|pthread|resolv)\\.so")
file(COPY ${LIBRARY} ${needed} DESTINATION ${TO} FOLLOW_SYMLINK_CHAIN)

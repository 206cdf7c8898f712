# A script for `cmake -P`. It writes to OUTPUT a header with a hash of the SOURCES that lay out what
# the host and the agent share, so that no memprof reads another version's tables by its own layout.
set(text "")
foreach(source ${SOURCES})
  file(READ ${source} part)
  string(REGEX REPLACE "/\\*([^*]|\\*+[^*/])*\\*+/|#include[^\n]*|[ \n]+" "" part "${part}")
  string(APPEND text "${part}")
endforeach()
string(SHA256 hash "${text}")
string(SUBSTRING ${hash} 0 7 hash)
# The leading digit keeps it above the version numbers that releases before the hash have there.
file(WRITE ${OUTPUT} "#pragma once\n\n#define LAYOUT_HASH 0x8${hash}U\n")

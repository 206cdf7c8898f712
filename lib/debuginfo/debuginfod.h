/* libdebuginfod brings in curl and TLS, so it is loaded only for those who configure it. */
#pragma once

/*
 * Returns a descriptor for the debug file with that build id, and its path in the client's cache.
 * Returns -1 if DEBUGINFOD_URLS is not set, the library is not installed or no server has the file.
 */
int debuginfod_fetch(const char *build_id, char **path);

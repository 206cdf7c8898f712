# CPack runs this on the staged files, to put them where and as Debian expects them.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
configure_file(${share}/doc/memprof/LICENSE ${share}/doc/memprof/copyright COPYONLY)
execute_process(COMMAND gzip -9n ${share}/man/man1/memprof.1 COMMAND_ERROR_IS_FATAL ANY)
# No maintainer script enables or starts it.
file(COPY ${share}/doc/memprof/docs/examples/memprof-watch.service
  DESTINATION ${share}/../lib/systemd/system)

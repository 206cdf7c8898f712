add_executable(write-manual bash_completion.c main.c man_page.c zsh_completion.c)
target_link_libraries(write-manual PRIVATE commands)

# Writes NAME from TEMPLATE, and installs it in DESTINATION.
function(manual_file kind template name destination)
  set(template ${CMAKE_CURRENT_SOURCE_DIR}/${template})
  add_custom_command(OUTPUT ${name} COMMAND write-manual ${kind} ${template} ${name}
    DEPENDS write-manual ${template} VERBATIM)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination})
endfunction()

manual_file(man memprof.1.in memprof.1 ${CMAKE_INSTALL_MANDIR}/man1)
manual_file(bash memprof.bash.in memprof ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
manual_file(zsh memprof.zsh.in _memprof ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
add_custom_target(manual ALL
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/memprof.1 ${CMAKE_CURRENT_BINARY_DIR}/memprof
    ${CMAKE_CURRENT_BINARY_DIR}/_memprof)

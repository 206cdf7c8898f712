# shellcheck shell=bash
# Building miniruby from Debian's source package. Needs common.sh and apt.sh.

# Debian's own Ruby is built, such as ruby3.1, unless the caller names another release's package.
SOURCE_PACKAGE=
SOURCE_RELEASE=
RUBY_SOURCE=$CACHE/ruby-source

# Unpacks it as $RUBY_SOURCE/source, once.
fetch_ruby_source() {
    local package
    [[ -e $RUBY_SOURCE/complete ]] && return
    package=${SOURCE_PACKAGE:-$(basename "$(realpath "$SYSTEM_RUBY")")}
    rm -rf "$RUBY_SOURCE"
    apt_fetch_source "$package" "$RUBY_SOURCE" "$SOURCE_RELEASE"
    : >"$RUBY_SOURCE/source/gems/bundled_gems" # The build would download the gems listed there.
    quietly env --chdir "$RUBY_SOURCE/source" autoreconf --install
    touch "$RUBY_SOURCE/complete"
}

# compile_miniruby DIR OPTIMISATION [CONFIGURE_ARGUMENT...]: makes the object files.
#
# memprof reads the machine code of the collector and the interpreter alone, so only those two files
# get OPTIMISATION. The rest get `optflags`, which is -O0 unless given: that is several times quicker.
compile_miniruby() {
    local dir=$1 optimisation=$2
    fetch_ruby_source
    quietly env --chdir "$dir" "$RUBY_SOURCE/source/configure" --disable-install-doc --without-gmp \
        "--with-baseruby=$SYSTEM_RUBY" optflags=-O0 debugflags=-g0 warnflags=-w "${@:3}"
    quietly make -C "$dir" -j "$(nproc)" "optflags=$optimisation" vm.o gc.o
    # shellcheck disable=SC2016 # make expands these
    quietly make -C "$dir" -j "$(nproc)" \
        --eval 'objects: ; $(MAKE) $(MAINOBJ) $(MINIOBJS) $(COMMONOBJS)' objects
}

# link_miniruby DIR COMMAND: runs a command of make's, in which $(VM) is all but the main program.
link_miniruby() {
    # shellcheck disable=SC2016 # make expands these
    quietly make -C "$1" --eval 'VM = $(MINIOBJS) $(COMMONOBJS) $(MAINLIBS) $(LIBS)' \
        --eval "relink: ; $2" relink
}

# install_shared_miniruby DIR PREFIX: as a libruby and a small program, like a distribution's.
# shellcheck disable=SC2016 # make and the loader expand these
install_shared_miniruby() {
    link_miniruby "$1" '$(CC) $(CFLAGS) $(LDFLAGS) -shared -o libruby.so $(VM)'
    link_miniruby "$1" '$(CC) $(LDFLAGS) -o ruby $(MAINOBJ) -L. -lruby -Wl,-rpath,\$$ORIGIN/../lib'
    install -D -t "$2/lib" "$1/libruby.so"
    install -D -t "$2/bin" "$1/ruby"
}

# strip_shared_miniruby PREFIX
strip_shared_miniruby() {
    strip "$1/bin/ruby" "$1/lib/libruby.so"
}

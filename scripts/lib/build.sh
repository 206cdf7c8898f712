# shellcheck shell=bash
# Configuring and building. Needs common.sh.

configure_and_build() {
    say "building in ${1#"$ROOT"/}/"
    quietly cmake -S "$ROOT" -B "$1" "${@:2}" || die "could not configure the build"
    quietly cmake --build "$1" --parallel "$(nproc)" || die "the build failed"
}

# build DIR [CMAKE_OPTION...]: prints nothing more unless it fails. Several scripts may call it at once.
build() {
    with_lock "$1/lock" configure_and_build "$@"
}

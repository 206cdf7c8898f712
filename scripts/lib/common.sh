# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables are for the scripts that source this
# What every script needs: where things are, messages, help, and becoming root.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=$(realpath -m "${MEMPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memprof}")
PROGRAM=${0##*/}
# Debian's gems belong to Debian's Ruby, whatever a version manager has put on PATH.
SYSTEM_RUBY=/usr/bin/ruby
# So that scripts which others start through sudo share this cache.
export MEMPROF_CACHE=$CACHE

say() {
    printf '%s: %s\n' "$PROGRAM" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

usage_error() {
    say "$* (see $0 --help)"
    exit 2
}

# If any argument asks for help, prints the comment at the top of the script and exits.
handle_help() {
    local argument
    for argument; do
        if [[ $argument == -h || $argument == --help ]]; then
            sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
            exit 0
        fi
    done
}

# require_number NAME VALUE MIN MAX
require_number() {
    if ! [[ $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] || (($2 < $3 || $2 > $4)); then
        usage_error "$1 must be a number from $3 to $4, not '$2'"
    fi
}

# Runs a command and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    tail -n 60 <<<"$output" >&2
    return 1
}

# For commands that use the network.
with_retries() {
    local delay
    for delay in 3 15; do
        "$@" && return
        say "that failed; trying again in $delay seconds"
        sleep "$delay"
    done
    "$@"
}

# with_lock FILE COMMAND...: runs the command in a subshell that holds the lock, on descriptor 9.
with_lock() {
    mkdir -p "$(dirname "$1")"
    (
        if ! flock --nonblock 9; then
            say "waiting for another run to finish"
            flock 9
        fi
        "${@:2}"
    ) 9>"$1"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo -- "$@"
    else
        die "this step needs root, and sudo is not installed"
    fi
}

# Above scope 0, Yama lets an ordinary user trace only the tracer's own descendants.
ptrace_needs_root() {
    local scope=/proc/sys/kernel/yama/ptrace_scope
    ((EUID != 0)) && [[ -r $scope && $(<"$scope") != 0 ]]
}

# Runs a command that may trace its siblings: through sudo if need be, with our settings kept.
with_ptrace() {
    if ! ptrace_needs_root; then
        "$@"
        return
    fi
    local name kept=("PATH=$PATH")
    for name in $(compgen -e); do
        case $name in
        MEMPROF* | CI | CTEST_* | CK_* | *SAN_OPTIONS | LANG | LC_*) kept+=("$name=${!name}") ;;
        esac
    done
    as_root env "${kept[@]}" "$@"
}

# Gives back to the user the files that with_ptrace made as root, at or under these paths.
reclaim() {
    local path
    ptrace_needs_root || return 0
    for path; do
        [[ ! -e $path ]] || as_root chown -R "$EUID:$(id -g)" "$path"
    done
}

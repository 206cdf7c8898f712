# shellcheck shell=bash
# Installing Debian packages and fetching their source. Needs common.sh.

# Prints those of the packages that are not installed.
apt_missing() {
    local installed package
    # shellcheck disable=SC2016 # dpkg-query expands these
    installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
    for package; do
        grep -qxF "installed $package" <<<"$installed" || echo "$package"
    done
}

apt_as_root() {
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -q -o DPkg::Lock::Timeout=300 -o Acquire::Retries=2 "$@" </dev/null
}

apt_update() {
    # One unreachable third-party source fails the update, though Debian's lists did arrive.
    with_retries apt_as_root update || say "some package lists are out of date; going on"
}

# A CI machine is thrown away after a crash, so dpkg need not wait for the disk there.
apt_install() {
    with_retries apt_as_root install -y --no-install-recommends \
        -o Dpkg::Options::=--force-confold ${CI:+-o Dpkg::Options::=--force-unsafe-io} "$@"
}

# Prints a deb-src line for each of Debian's own archives that this machine installs from.
apt_source_lines() {
    # shellcheck disable=SC2016 # apt-get expands these
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
        'Identifier: Packages' 'Origin: Debian' 'Component: main' | sort -u
}

# Runs apt-get or apt-cache with the sources and state in DIR: apt_private DIR TOOL ARGUMENT...
apt_private() {
    env --chdir "$1" "$2" -q -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=- \
        -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1/cache" "${@:3}"
}

# Takes the newest version that can be had: a mirror may list a source that it does not carry.
apt_download_source() {
    local package=$1 dir=$2 version
    for version in $(apt_private "$dir" apt-cache showsrc --only-source "$package" |
        sed -n 's/^Version: //p' | sort --version-sort --reverse --unique); do
        rm -f "$dir"/*.dsc
        apt_private "$dir" apt-get source --download-only "$package=$version" && return
    done
    return 1
}

# apt_fetch_source PACKAGE DIR: unpacks a source package as DIR/source. This needs no root and
# leaves the machine's apt configuration alone.
apt_fetch_source() {
    local package=$1 dir=$2
    mkdir -p "$dir/lists/partial" "$dir/cache"
    [[ -n $(apt_source_lines) ]] || apt_update
    apt_source_lines >"$dir/sources.list"
    [[ -s $dir/sources.list ]] || die "apt has no Debian archive to fetch $package from"

    with_retries quietly apt_private "$dir" apt-get update --error-on=any
    with_retries quietly apt_download_source "$package" "$dir" ||
        die "could not download the source of $package"
    quietly dpkg-source --extract "$dir"/*.dsc "$dir/source"
}

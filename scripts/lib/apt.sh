# shellcheck shell=bash
# Installing Debian packages and fetching their source. Needs common.sh.

# Prints those of the packages that are not installed.
apt_missing() {
    local installed package
    # shellcheck disable=SC2016 # dpkg-query expands these
    installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
    for package; do
        # Debian 13 added t64 to the names of many libraries, and apt still takes the old ones.
        grep -qxF -e "installed $package" -e "installed ${package}t64" <<<"$installed" || echo "$package"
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

# apt_archives FORMAT [FIELD...]: prints a line for each of Debian's own archives that this machine
# installs from.
apt_archives() {
    local query=(indextargets --format "$1" 'Identifier: Packages' 'Origin: Debian' 'Component: main' "${@:2}")
    [[ -n $(apt-get "${query[@]}") ]] || apt_update
    apt-get "${query[@]}" | sort -u | grep . || die "apt knows none of Debian's archives"
}

# Prints the address of the mirror of Debian that this machine installs from.
apt_mirror() {
    # shellcheck disable=SC2016 # apt-get expands this
    apt_archives '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Runs apt-get or apt-cache with the sources and state in DIR: apt_private DIR TOOL ARGUMENT...
apt_private() {
    env --chdir "$1" "$2" -q -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=- \
        -o "Dir::State::Lists=$1/lists" -o "Dir::State::Status=$1/status" -o "Dir::Cache=$1/cache" "${@:3}"
}

# apt_private_create DIR SOURCES: a state in which nothing is installed. This needs no root and leaves
# the machine's apt configuration alone.
apt_private_create() {
    mkdir -p "$1/lists/partial" "$1/cache/archives/partial"
    : >"$1/status"
    echo "$2" >"$1/sources.list"
    with_retries quietly apt_private "$1" apt-get update --error-on=any -o Acquire::Languages=none
}

# apt_unpack_release RELEASE DIR DESTINATION PACKAGE...: unpacks packages of any release of Debian,
# and what they depend on, but runs none of their scripts. DIR is scratch space.
apt_unpack_release() {
    local release=$1 dir=$2 destination=$3 mirror archive
    mirror=$(apt_mirror)
    apt_private_create "$dir" "deb $mirror $release main"
    with_retries quietly apt_private "$dir" apt-get install --download-only --yes \
        --no-install-recommends "${@:4}" || die "could not download ${*:4} of Debian $release"
    mkdir -p "$destination"
    for archive in "$dir"/cache/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$archive" | tar --extract --keep-directory-symlink --directory "$destination"
    done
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

# apt_fetch_source PACKAGE DIR [RELEASE]: unpacks a source package as DIR/source.
apt_fetch_source() {
    local package=$1 dir=$2 sources
    # shellcheck disable=SC2016 # apt-get expands these
    sources=$(apt_archives 'deb-src $(REPO_URI) $(RELEASE) main')
    [[ -z ${3:-} ]] || sources="deb-src $(apt_mirror) $3 main"
    apt_private_create "$dir" "$sources"
    with_retries quietly apt_download_source "$package" "$dir" ||
        die "could not download the source of $package"
    quietly dpkg-source --extract "$dir"/*.dsc "$dir/source"
}

# shellcheck shell=bash
# Shared by the scripts under contrib/.

# shellcheck disable=SC2034 # used by the scripts that source this file
{
    top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/ferry
}
PATH=$PATH:/usr/sbin:/sbin

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit "${die_status:-1}"
}

# A script's opening comment is its help text.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || die "'$1' needs root, and there is no sudo: run this as root"
        sudo "$@"
    fi
}

# Runs a command and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" | tail -n 60 >&2
    return 1
}

# shellcheck shell=bash disable=SC2034,SC2154 # variables are shared with test/mpi/run and the job files
# What a job can do: start mpirun and judge the outcome. README.md describes it.

build=$(realpath -m "${FERRY_BUILD:-$top/build}")
prefix=${FERRY_PREFIX:-$build/prefix}
suite=$build/test/mpi/mpi_suite
skip_status=77
forced_timeout=''
forced_settings=()

prepare_environment() {
    [[ -e $prefix/lib/openmpi/mca_btl_ferry.so && -x $suite ]] ||
        die "run 'make install test-programs' in $build, configured with --prefix=$prefix, or set FERRY_BUILD"
    ompi_major=$(mpirun --version | sed -n '1s/.* \([0-9]*\)\..*/\1/p')
    export OMPI_MCA_mca_base_component_path=$prefix/lib/openmpi:SYSTEM_DEFAULT
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    if ((ompi_major >= 5)); then
        # Unless PMIx has a path of its own, Debian's configuration of it replaces the one above in the ranks.
        PMIX_MCA_mca_base_component_path=$(pkg-config --variable=libdir pmix)/pmix
        export PMIX_MCA_mca_base_component_path
    elif [[ ! -v LAB_HOSTS ]]; then
        export OMPI_MCA_oob_tcp_if_include=lo
    fi
}

fail() {
    echo "=> $*"
    exit 1
}

skip() {
    echo " ($*)" >>"$work/skips"
    exit "$skip_status"
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

expect() {
    grep -Eq -- "$1" "$output" || fail "no line matches: $1"
}

reject() {
    ! grep -Eq -- "$1" "$output" || fail "a line matches: $1"
}

expect_once() {
    local count
    count=$(grep -Ec -- "$1" "$output") || true
    ((count == 1)) || fail "$count lines, not one, match: $1"
}

# The paths that btl_ferry_report shows to have carried something must be exactly these.
expect_paths() {
    local found wanted
    found=$(sed -nE 's/^ferry: .*: (shm|verbs|dat): [0-9]+ peers?, [0-9]+ messages?, [1-9][0-9]* bytes.*/\1/p' \
        "$output" | sort -u | paste -sd,)
    wanted=$(tr , '\n' <<<"$1" | sort -u | paste -sd,)
    [[ ${found:-none} == "$wanted" ]] || fail "the bytes went over ${found:-no path}, not $wanted"
}

expect_silence() {
    local report='^ferry: [^ ]+ rank [0-9]+: (shm|verbs|dat|mpool|rcache|profile): |: nothing went through ferry$'
    ! grep '^ferry: ' "$output" | grep -Ev "$report" >/dev/null || fail "ferry printed a message"
}

# Sets `become` to the words that run a command as an ordinary user.
find_ordinary_user() {
    become=()
    if [[ -v LAB_HOSTS ]]; then
        become=(lab-user)
    elif ((EUID == 0)); then
        become=(setpriv --reuid nobody --regid nogroup --clear-groups)
        # A build in root's home is out of that user's sight. mpirun asks access(), which heeds the right to look
        # only with that secure bit.
        "${become[@]}" test -x "$suite" ||
            become+=(--securebits +no_setuid_fixup --inh-caps +dac_read_search --ambient-caps +dac_read_search)
        become+=(env "HOME=$scratch")
    fi
}

as_user() {
    local become
    find_ordinary_user
    "${become[@]}" "$@"
}

# capture STATUS COMMAND...: keeps the output for `expect`. STATUS is a number, or "failure" for any but 0.
capture() {
    local wanted=$1 status=0 limit=${forced_timeout:-${time_limit:-}}
    shift
    if [[ $place == host ]]; then limit=${limit:-180}; else limit=${limit:-600}; fi
    echo "\$ $*"
    timeout -k 10 "$limit" "$@" >"$output" 2>&1 || status=$?
    cat "$output"
    ((status != 124)) || fail "still running after $limit s"
    [[ $wanted == "$status" || ($wanted == failure && $status != 0) ]] || fail "exit status $status, not $wanted"
}

# The parser and the builder below work on launch's local variables.
parse_launch_options() {
    while (($#)); do
        case $1 in
        --) shift && break ;;
        --mca) settings[$2]=$3 && shift 2 ;;
        --ranks) ranks=$2 && shift ;;
        --env) variables+=("$2") && shift ;;
        --user) find_ordinary_user ;;
        --memlock) memlock=(prlimit --memlock="$(($2 * 256)):$(($2 * 1024))") && shift ;;
        --timeout) time_limit=$2 && shift ;;
        --fails) status=failure ;;
        --path) settings[btl_ferry_report]=1 && checks+=(expect_paths "$2") && shift ;;
        --silent) checks+=(expect_silence '') ;;
        --expect) checks+=(expect "$2") && shift ;;
        --once) checks+=(expect_once "$2") && shift ;;
        --reject) checks+=(reject "$2") && shift ;;
        *) fail "launch has no option $1" ;;
        esac
        shift
    done
    program=("$@")
}

build_mpirun() {
    local name index
    mpirun=(mpirun --oversubscribe --bind-to none -n "$((ranks))")
    [[ $ranks != *+* ]] || mpirun+=(--host "host1:${ranks%+*},host2:${ranks#*+}")
    for ((index = 0; index < ${#forced_settings[@]}; index += 2)); do
        settings[${forced_settings[index]}]=${forced_settings[index + 1]}
    done
    for name in "${!settings[@]}"; do
        [[ -z ${settings[$name]} ]] || mpirun+=(--mca "$name" "${settings[$name]}")
    done
    for name in "${variables[@]}"; do
        mpirun+=(-x "$name")
    done
}

# launch [OPTION...] -- PROGRAM [ARGUMENT...]
launch() {
    local -A settings=([pml]=ob1 [btl]="ferry,self")
    local ranks=2 status=0 time_limit='' index
    local variables=() become=() memlock=() checks=() program=() mpirun=()
    [[ $place != *2 ]] || ranks=1+1
    [[ $place != rxe && $place != siw ]] || settings[btl_ferry_transports]=verbs
    parse_launch_options "$@"
    build_mpirun
    capture "$status" "${become[@]}" "${memlock[@]}" "${mpirun[@]}" "${program[@]}"
    if [[ $status == 0 && " ${program[*]} " == *" $suite "* ]]; then
        expect '^mpi_suite: done'
        sed -n 's|^skip |/|p' "$output" >>"$work/skips"
    fi
    for ((index = 0; index < ${#checks[@]}; index += 2)); do
        "${checks[index]}" "${checks[index + 1]}"
    done
}

# shellcheck shell=bash disable=SC2154,SC2016 # test/mpi/launch.sh sets the variables
# ferry_info on a host. Each fault that --check knows is provoked here or, if it needs a device, in the lab.
# shellcheck source=test/tools/common.sh
. "$top/test/tools/common.sh"

# The host may have real adapters, in any state.
no_rdma=OMPI_MCA_btl_ferry_transports=shm

lists_the_host() {
    info 0 "$ferry_info"
    expect '^  shm: for ranks on this host'
    info 0 "$ferry_info" --json
    expect_json "doc['plugins'] == '$prefix/lib/openmpi' and doc['mpirun'] == doc['built_for_open_mpi']"
    expect_json "isinstance(doc['ports'], list) and isinstance(doc['memory']['huge_pages'], list)"
}
job info-list --on host --run lists_the_host

refuses_wrong_arguments() {
    info 2 "$ferry_info" --chekc
    expect_once 'no option "--chekc"'
    info 2 "$ferry_info" --check --env
    info 2 "$ferry_info" mlx5_0
    info 0 "$ferry_info" --help
    expect '^usage'
}
job info-arguments --on host --run refuses_wrong_arguments

shows_values_and_sources() {
    mkdir "$scratch/.openmpi"
    printf 'btl_openib_ib_timeout = 60\r\n\r\nbtl_ferry_eager_limit=8K \r\nbtl_openib_eager_limit=4k\r\n' \
        >"$scratch/.openmpi/mca-params.conf"
    info 0 OMPI_MCA_btl_ferry_shm_single_copy=' NONE' OMPI_MCA_btl_ferry_max_send_size=lots "$ferry_info" --params --json
    expect_json "{(p['name'], p['value'], p['source'].replace('$scratch/.openmpi/', '')) for p in doc['params']} >= {
        ('btl_ferry_ib_timeout', '31', 'btl_openib_ib_timeout in mca-params.conf:1'),
        ('btl_ferry_eager_limit', '8192', 'mca-params.conf:3'),
        ('btl_ferry_shm_single_copy', 'none', 'the environment')}"
    expect_json "[(p['name'], p['source']) for p in doc['params'] if p['refused']] == [
        ('btl_ferry_max_send_size', 'the default')]"
}
job params-sources --on host --run shows_values_and_sources

# ferry_info and openib's names go through ferry's reader of parameter files, and ferry's own through Open MPI's.
reads_files_as_open_mpi_does() {
    local files=OMPI_MCA_mca_base_param_files=$scratch/site.conf
    printf %b '\xef\xbb\xbfbtl_ferry_latency = 1\n/*\nbtl_ferry_bandwidth = 2\n*/ btl_ferry_cq_size = "3"
        --mca btl_ferry_pkey 4\nmpool_ferry_shared = 0\n' >"$scratch/site.conf"
    info 0 "$files" "$ferry_info" --params
    [[ $(sed -nE 's/^btl_ferry_(latency|bandwidth|cq_size|pkey) = //p' "$output" | paste -sd,) == 1,0,4,3 ]] ||
        fail "ferry_info reads other values"
    info 0 "$files" ompi_info --parsable --param btl ferry --level 9
    [[ $(sed -nE 's/.*:btl_ferry_(latency|bandwidth|cq_size|pkey):value://p' "$output" | tr -d '"' | paste -sd,) == 1,0,4,3 ]] ||
        fail "Open MPI reads other values"
    reject 'is not valid'
    expect_once "^ferry: .*mpool_ferry_shared, set in .*site.conf:6, is no option of ferry's"
}
job params-files --on host --run reads_files_as_open_mpi_does

# An option that the plug-ins register and ferry_info does not know would be missing from the manual too.
agrees_with_ompi_info() {
    info 0 ompi_info --parsable --all
    sed -nE 's/^mca:[a-z]+:ferry:param:([^:]+):value:.*/\1/p' "$output" | sort >"$scratch/registered"
    [[ -s $scratch/registered ]] || fail "ompi_info shows no option of ferry's"
    info 0 "$ferry_info" --params
    sed -n 's/^\([a-z][^ ]*\) =.*/\1/p' "$output" | sort | diff "$scratch/registered" - || fail "the names differ"
    sed -n 's/^\\fB\([a-z]*_ferry_[^\\]*\)\\fR.*/\1/p' "$prefix/share/man/man7/ferry.7" | sort |
        diff "$scratch/registered" - || fail "the manual's names differ"
}
job params-complete --on host --run agrees_with_ompi_info

escapes_json() {
    info 0 OMPI_MCA_btl_ferry_eager_limit=$'"\\\x01\xff\xc3\xa9' "$ferry_info" --params --json
    expect_json "any('\"\\\\\\x01\\ufffd\\xe9' in (p['refused'] or '') for p in doc['params'])"
}
job json-escapes --on host --run escapes_json

# From a shell that knows nothing of ferry, with the installation moved to an awkward place.
environment_makes_it_work() {
    local moved="$scratch/it's moved"
    cp -R "$prefix" "$moved"
    unset OMPI_MCA_mca_base_component_path PMIX_MCA_mca_base_component_path
    info 0 "$no_rdma" OMPI_MCA_btl='openib, self,tcp' bash -ec '
        eval "$("$1/bin/ferry_info" --env)"
        [[ $OMPI_MCA_btl == ferry,self,tcp ]]
        before=$(env | sort)
        eval "$(ferry_info --env)"
        [[ $(env | sort) == "$before" ]]
        ferry_info --check
        mpirun -n 2 --oversubscribe ferry_perf --csv --sizes 8 --seconds 0.001 --operations send' bash "$moved"
    expect '0 errors, 0 warnings'
    expect '^send,8,.*,shm$'
}
job env --on host --ompi5 host --run environment_makes_it_work

# finds STATUS REGEX [NAME=VALUE...] [WRAPPER...]
finds() {
    info "$1" "$no_rdma" "${@:3}" "$ferry_info" --check
    expect_once "$2"
}

# finds_in_file STATUS REGEX CONTENTS
finds_in_file() {
    printf %b "$3" >"$scratch/site.conf"
    finds "$1" "$2" "OMPI_MCA_mca_base_param_files=$scratch/site.conf"
}

passes_a_sound_host() {
    info 0 "$no_rdma" OMPI_MCA_pml=ob1 "$ferry_info" --check --json
    expect_json "doc['errors'] == 0 and {'plug-ins', 'pml', 'mpirun'} <= {
        f['topic'] for f in doc['findings'] if f['severity'] == 'ok'}"
}
job check-sound --on host --ompi5 host --run passes_a_sound_host

finds_missing_plugins() {
    [[ $(OMPI_MCA_mca_base_component_path=SYSTEM_DEFAULT ompi_info --parsable) != *mca:btl:ferry:* ]] ||
        skip "another ferry is installed in Open MPI's own folder"
    finds 1 '^error +plug-ins: .*does not find mca_btl_ferry.so' env -u OMPI_MCA_mca_base_component_path
    expect 'remedy: .*ferry_info --env'
    cp -R "$prefix/lib/openmpi" "$scratch/damaged"
    echo junk >"$scratch/damaged/mca_rcache_ferry.so"
    finds 1 '^error +plug-ins: .*cannot load' "OMPI_MCA_mca_base_component_path=$scratch/damaged:SYSTEM_DEFAULT"
}
job check-plugins --on host --ompi5 host --run finds_missing_plugins

finds_plugins_of_another_open_mpi() {
    need cc
    cc -shared -fPIC -o "$scratch/version.so" -x c - <<<'const char opal_version_string[] = "3.1.6";'
    finds 1 '^error +plug-ins: .*was built for .* stays out of Open MPI 3.1.6' "LD_PRELOAD=$scratch/version.so"
}
job check-foreign-plugins --on host --run finds_plugins_of_another_open_mpi

finds_wrong_component_paths() {
    finds 1 '^error +component path: .*lacks SYSTEM_DEFAULT' "OMPI_MCA_mca_base_component_path=$prefix/lib/openmpi"
    finds 1 "^error +component path: .*$scratch/gone" "OMPI_MCA_mca_base_component_path=$scratch/gone:SYSTEM_DEFAULT"
}
job check-component-path --on host --run finds_wrong_component_paths

finds_the_pmix_override() {
    ((ompi_major >= 5)) || skip "only Open MPI 5 and later have this trap"
    finds 1 "^error +plug-ins: .*PMIx's configuration" env -u PMIX_MCA_mca_base_component_path
}
[[ $only_ompi5 == false && ${ompi_major:-0} -lt 5 ]] || job check-pmix --on host --ompi5 host --run finds_the_pmix_override

finds_the_wrong_mpirun() {
    printf '#!/bin/sh\necho "mpirun (Open MPI) 3.1.6"\n' >"$scratch/mpirun"
    chmod +x "$scratch/mpirun"
    finds 1 '^error +mpirun: it belongs to Open MPI 3.1.6' "PATH=$scratch:$PATH"
    finds 1 '^error +mpirun: there is no mpirun' PATH=/nonexistent
}
job check-mpirun --on host --run finds_the_wrong_mpirun

finds_what_bypasses_ferry() {
    finds 0 "^warning +pml: pml is 'ucx'" OMPI_MCA_pml=ucx
    finds 0 '^note +pml: pml/cm outranks ob1' OMPI_MCA_pml=ob1,cm
    finds 0 '^warning +btl: .*leaves ferry out' OMPI_MCA_btl=^ferry
    finds_in_file 1 '^warning +btl: .*site.conf:1, which names openib and not ferry' 'btl = openib, self\npml = ob1\r\n'
    expect_once "^error +btl: .*site.conf:1 names '(openib| self)', and Open MPI has .*tcp"
    expect_once "^error +pml: .*site.conf:2 names 'ob1.r'"
    expect_once '^warning +setting: .*site.conf:2 ends in a carriage return'
    finds 1 "^error +rcache: .*names 'pigeon'" OMPI_MCA_rcache=ferry,pigeon OMPI_MCA_btl=ferry,vader,self,
    reject '^error +btl'
}
job check-selection --on host --run finds_what_bypasses_ferry

finds_wrong_settings() {
    finds_in_file 0 "^warning +setting: btl_ferry_eager_limit in .*site.conf:2: '12q'.*expected" \
        '# site\nbtl_ferry_eager_limit = 12q\nbtl_ferry_eagre_limit = 1\nbtl_openib_allow_ib = 1
        btl_openib_max_send_size = 32k\nbtl_ferry_max_send_size = 64k\nbtl_openib_ib_timeout = 22\n'
    expect_once '^warning +setting: btl_ferry_eagre_limit .*no option'
    expect_once '^note +openib: btl_openib_allow_ib .*does nothing'
    expect_once '^note +openib: btl_openib_max_send_size .*btl_ferry_max_send_size is set too'
    reject btl_openib_ib_timeout
    finds_in_file 0 '^warning +setting: .*site.conf:1 begins with a byte-order mark' \
        '\xef\xbb\xbfbtl_openib_ib_timeout = 60\nexport pml=ob1\nOMPI_MCA_btl_ferry_wait = spin
        btl_ferry_mpool_hints = page_size=huge\nrcache_ferry_watch = blind\n'
    expect_once "^note +setting: btl_openib_ib_timeout .*'60' is out of range, and counts as 31"
    expect_once '^warning +setting: .*site.conf:2 is neither a setting nor a comment'
    expect_once '^warning +setting: OMPI_MCA_btl_ferry_wait .*no option'
    expect_once "^warning +setting: the mpool hint 'page_size=huge'"
    expect_once '^warning +setting: rcache_ferry_watch is blind'
}
job check-settings --on host --run finds_wrong_settings

finds_denied_calls() {
    finds 0 '^warning +cross-memory attach: denied' "$build/test/tools/without" process_vm_readv
    finds 0 '^note +userfaultfd: .*denied' "$build/test/tools/without" userfaultfd
}
job check-denied-calls --on host --run finds_denied_calls

finds_no_transport() {
    finds 1 '^error +transports: ' OMPI_MCA_btl_ferry_transports=dat DAT_OVERRIDE=/dev/null
    expect_once '^error +dat: '
}
job check-no-transport --on host --run finds_no_transport

pages_are_clean() {
    need groff
    capture 0 groff -man -ww -z "$prefix"/share/man/man{1/ferry_info.1,1/ferry_perf.1,7/ferry.7}
    reject .
    ! grep '[^.]\.\.$' "$prefix/share/man/man7/ferry.7" || fail "a sentence ends twice"
}
job manual-pages --on host --run pages_are_clean

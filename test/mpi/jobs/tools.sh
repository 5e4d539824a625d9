# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# The tools with real devices. test/tools/jobs has the rest.
# shellcheck source=test/tools/common.sh
. "$top/test/tools/common.sh"

info_lists_the_port() {
    info 0 "$ferry_info" --json
    expect_json "[(p['name'], p['chosen'], p['would_use']['address']) for p in doc['ports']] == [
        ('${place}0:1', True, '192.0.2.1')]"
    expect_json "doc['ports'][0]['link_layer'] == {'rxe': 'RoCE', 'siw': 'iWARP'}['$place']"
}
job info-list --on rxe,siw --run info_lists_the_port

check_finds_small_memlock() {
    info 0 lab-user "$ferry_info" --check
    expect_once '^ok +port: rxe0:1'
    expect_once '^warning +memlock: .* 8 MiB'
    expect_once '^warning +pml: .*outranks ob1'
    info 1 lab-user -l 64 "$ferry_info" --check
    expect_once '^error +memlock: .* 64 KiB'
    info 0 prlimit --memlock=65536 "$ferry_info" --check
    expect_once '^warning +memlock: .* 64 KiB, which binds ordinary users'
}
job check-memlock --on rxe --run check_finds_small_memlock

check_finds_unusable_ports() {
    trap 'lab-rail restore 0; ip address replace 192.0.2.1/24 dev eth0; sysctl -qw net.ipv6.conf.eth0.disable_ipv6=0' EXIT
    lab-rail cut 0
    info 1 "$ferry_info" --check
    expect_once '^warning +port: rxe0:1.*[Dd]own'
    expect_once '^error +verbs: '
    lab-rail restore 0
    sysctl -qw net.ipv6.conf.eth0.disable_ipv6=1
    ip address flush dev eth0
    info 0 "$ferry_info" --check
    expect_once '^warning +port: rxe0:1.*no IP address'
}
job check-ports --on rxe --run check_finds_unusable_ports

check_finds_what_the_device_refuses() {
    printf '[all]\nspeed = 11\n' >"$scratch/devices.ini"
    info 0 "OMPI_MCA_btl_ferry_device_param_files=$scratch/devices.ini" "$ferry_info" --check
    expect_once "^warning +device: .*line 2: 'speed = 11'"
    info 1 "LD_PRELOAD=$build/test/mpi/.libs/old_kernel.so" OMPI_MCA_btl_ferry_want_fork_support=1 "$ferry_info" --check
    expect_once '^error +verbs: .*would fail: ibv_fork_init'
}
job check-device --on rxe --run check_finds_what_the_device_refuses

check_passes_without_device() {
    info 0 "$ferry_info" --check
    expect_once '^note +verbs: '
}
job check-no-device --on none --run check_passes_without_device

job perf-pairs --on rxe2 --ranks 2+1 --once '^host1,host1,ok,.*,shm$' --once '^host1,host2,ok,.*,verbs$' -- \
    "$ferry_perf" --pairs --csv --timeout 300

pairs_marks_a_silent_link() {
    trap 'lab-rail loss 0 0' EXIT
    lab-rail loss 100 0
    launch --fails --once '^host1 .*BROKEN' --once '^1 tried, 0 slow, 1 broken' -- "$ferry_perf" --pairs --timeout 1
}
job perf-pairs-broken --on rxe2 --run pairs_marks_a_silent_link

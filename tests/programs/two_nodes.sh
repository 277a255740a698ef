#!/bin/sh
# Runs a command on the first of two nodes, `first` and `second`: network namespaces that a veth pair joins.
# Nothing outside them is changed, and they go when the command ends. On `first`, it stands in for ssh.
set -eu

case "${MPISIM_TEST_NODE-}" in
"")
    MPISIM_TEST_NODE=new exec unshare --map-root-user --mount --net --uts "$0" "$@"
    ;;
new)
    mount -t tmpfs tmpfs /run
    ip netns add second
    ip link add wire type veth peer name wire netns second
    printf '%s\n' "address add 192.0.2.1/24 dev wire" "link set wire up" "link set lo up" | ip -batch -
    printf '%s\n' "address add 192.0.2.2/24 dev wire" "link set wire up" "link set lo up" | ip -n second -batch -
    # UCX passes over a link until the kernel has noticed that it is up.
    until ip link show wire | grep -q 'state UP' && ip -n second link show wire | grep -q 'state UP'; do sleep 0.1; done
    # It finds the devices in /sys.
    mount -t sysfs sysfs /sys
    hostname first
    MPISIM_TEST_NODE=first exec "$@"
    ;;
first)
    # Drops the options and the host. As over ssh, a shell reads the rest, without the caller's variables or folder.
    while [ "${1#-}" != "$1" ]; do shift; done
    shift
    cd /
    exec ip netns exec second unshare --uts env -i PATH="$PATH" sh -c "hostname second; $*"
    ;;
esac

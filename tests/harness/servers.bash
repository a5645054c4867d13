# ZooKeeper servers, fault proxies, and direct access to znodes.

# get_loopback_address [0-3]: prints one of four addresses that are derived from this shell's pid.
# No concurrent test has them, so ports are fixed and a server can restart on the same address.
# Java refuses to bind to one that ends in 255.
get_loopback_address() {
    echo "127.$((${1:-0} << 6 | $$ / 255 >> 8 & 63)).$(($$ / 255 & 255)).$(($$ % 255))"
}

# zk_start [COUNT]: starts a standalone server or an ensemble, and exports its addresses as ZK.
#   ZK_TICK_MS       tickTime (default 100; stock is 2000). Session timeouts are 2 ticks to 60 s.
#   ZK_CONFIG        more lines for zoo.cfg
#   ZK_JAVA          the JVM's options (the default minimizes start-up time)
#   ZK_OBSERVER      the id of a server that is an observer
#   ZK_PEER_PROXIES  if set, traffic between servers passes proxies; see zk_control_peer_links
zk_start() {
    local count=${1:-1} id addresses=()
    export ZK_DIR=$TEST_DIR/zookeeper-$harness_next_port ZK_COUNT=$count
    local port=$harness_next_port
    harness_next_port=$((harness_next_port + 40))
    for ((id = 1; id <= count; id++)); do
        addresses+=("$(get_loopback_address):$((port + id))")
        zk_configure "$id" "$port"
        zk_launch "$id"
    done
    ZK=$(IFS=, && echo "${addresses[*]}")
    export ZK
    for ((id = 1; id <= count; id++)); do
        wait_until zk_is_serving "$id" || fail "$(tail "$ZK_DIR/$id/log")" || return
    done
}

# zk_configure ID PORT: clients use PORT+ID, followers PORT+10+ID, and elections PORT+20+ID.
zk_configure() {
    local id=$1 port=$2 server_dir=$ZK_DIR/$1 tick=${ZK_TICK_MS:-100} peer own_address peer_address
    own_address=$(get_loopback_address)
    mkdir -p "$server_dir"
    echo "$id" >"$server_dir/myid"
    printf '%s\n' "dataDir=$server_dir" "clientPortAddress=$own_address" \
        "clientPort=$((port + id))" \
        "tickTime=$tick" "initLimit=$((10 + 4000 / tick))" "syncLimit=$((5 + 500 / tick))" \
        maxSessionTimeout=60000 maxClientCnxns=0 admin.enableServer=false \
        '4lw.commands.whitelist=*' "${ZK_CONFIG-forceSync=no}" >"$server_dir/zoo.cfg"
    # Each server resolves its peers in its own hosts file, so each link can have its own proxy.
    echo "127.0.0.1 localhost $HOSTNAME" >"$server_dir/hosts"
    for ((peer = 1; ZK_COUNT > 1 && peer <= ZK_COUNT; peer++)); do
        local sync=$((port + 10 + peer)) election=$((port + 20 + peer))
        local role=participant
        ((peer != ${ZK_OBSERVER:-0})) || role=observer
        echo "server.$peer=zk$peer:$sync:$election:$role" >>"$server_dir/zoo.cfg"
        peer_address=$own_address
        if [[ -n ${ZK_PEER_PROXIES-} ]] && ((peer != id)); then
            peer_address=$(get_loopback_address "$id")
            proxy_launch "peer$id-$peer" "$peer_address:$sync=$own_address:$sync" \
                "$peer_address:$election=$own_address:$election"
            # A follower retries a refused connection to a new leader, but not a closed one.
            proxy_control "peer$id-$peer" connect-timeout 400
        fi
        echo "$peer_address zk$peer" >>"$server_dir/hosts"
    done
}

# zk_launch [ID]: starts a configured server on its existing data, without waiting for it.
zk_launch() {
    local server_dir=$ZK_DIR/${1:-1} options jars
    # Netty is for a secureClientPort.
    jars=(/usr/share/java/{zookeeper,slf4j-simple}.jar
        /usr/share/java/netty-{codec,resolver,transport-native-unix-common}.jar)
    read -ra options <<<"${ZK_JAVA--Xms16m -Xss256k -XX:+UseSerialGC -XX:TieredStopAtLevel=1}"
    harness_spawn server "zk${1:-1}" java "${options[@]}" -XX:-UsePerfData \
        -Djava.net.preferIPv4Stack=true "-Djdk.net.hosts.file=$server_dir/hosts" \
        -Dzookeeper.jmx.log4j.disable=true -Dzookeeper.preAllocSize=1024 \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$(IFS=: && echo "${jars[*]}")" \
        org.apache.zookeeper.server.quorum.QuorumPeerMain "$server_dir/zoo.cfg" \
        >>"$server_dir/log" 2>&1
    disown "$!"
}

# zk_kill [ID], zk_restart [ID] and zk_wipe [ID] are for servers that this test started itself.
zk_kill() {
    send_signal KILL "zk${1:-1}"
    wait_until not test -e "/proc/$(get_pid "zk${1:-1}")"
}

zk_restart() {
    zk_launch "${1:-1}"
    wait_until zk_is_serving "${1:-1}"
}

# zk_reconfigure LINE...: restarts a standalone server with more lines in its zoo.cfg.
zk_reconfigure() {
    zk_kill 1
    printf '%s\n' "$@" >>"$ZK_DIR/1/zoo.cfg"
    zk_restart 1
}

zk_wipe() {
    rm -r "$ZK_DIR/${1:-1}/version-2"
}

# zk_control_peer_links ID COMMAND...: calls proxy_control for each link between the server ID and
# another server.
zk_control_peer_links() {
    local peer
    for ((peer = 1; peer <= ZK_COUNT; peer++)); do
        if ((peer != $1)); then
            proxy_control "peer$1-$peer" "${@:2}"
            proxy_control "peer$peer-$1" "${@:2}"
        fi
    done
}

# zk_query WORD [ID]: prints the response to a four-letter command, such as mntr.
zk_query() (
    local addresses response
    IFS=, read -ra addresses <<<"$ZK"
    exec 8<>"/dev/tcp/${addresses[${2:-1} - 1]/://}" || exit
    echo "$1" >&8
    # A server that is starting can accept a connection and never respond.
    IFS= read -rd '' -t 1 -u 8 response || true
    printf %s "$response"
)

zk_is_serving() {
    [[ $(zk_query srvr "${1:-1}") == *Mode:* ]]
}

# Prints the leader's id.
zk_get_leader() {
    local id
    for ((id = 1; id <= ZK_COUNT; id++)); do
        [[ $(zk_query srvr "$id" 2>/dev/null) != *'Mode: leader'* ]] || { echo "$id" && return; }
    done
    return 1
}

# zk COMMAND PATH [DATA]: see znodes.py. A relative PATH is below $ZK_ROOT.
zk() {
    ZK_ROOT=$ZK_ROOT /usr/bin/python3 "$HARNESS_DIR/znodes.py" "$@"
}

# proxy_start NAME: starts a proxy for every server in $ZK, and exports its addresses as PROXY.
proxy_start() {
    local target routes=() listeners=()
    for target in ${ZK//,/ }; do
        listeners+=("$(get_loopback_address):$((harness_next_port++))")
        routes+=("${listeners[-1]}=$target")
    done
    PROXY=$(IFS=, && echo "${listeners[*]}")
    export PROXY
    proxy_launch "$1" "${routes[@]}"
}

# proxy_launch NAME LISTEN=TARGET...
proxy_launch() {
    local control
    control=$(get_loopback_address):$((harness_next_port++))
    echo "$control" >"$TEST_DIR/.harness/$1.control"
    harness_spawn server "proxy-$1" "$HARNESS_BUILD_DIR/tests/harness/proxy" "$control" "${@:2}"
    wait_until proxy_control "$1" pass
}

# proxy_control NAME COMMAND [ARGUMENT]: see proxy.c. The COMMAND `drops` prints the number of
# dropped messages.
proxy_control() (
    local control response drop_count
    control=$(<"$TEST_DIR/.harness/$1.control")
    exec 8<>"/dev/tcp/${control/://}" || exit
    echo "${*:2}" >&8
    read -r response drop_count <&8
    [[ $2 != drops ]] || echo "$drop_count"
    assert_equal "$response" ok
)

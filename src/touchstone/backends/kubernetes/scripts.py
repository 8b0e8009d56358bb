"""What the helper containers run, in BusyBox's shell. Every value arrives as an argument."""

LISTENER_PORT = 8080
SQUID_PID = "/output/squid.pid"
OVER_LIMIT = 3  # the collector's exit code

# A full accept queue is as silent as a firewall, so a closed port, which the listener's kernel
# would refuse, is tried beside the open one. Only a policy makes the two answer alike.
# Ticks are hundredths of a second; the 1 keeps 08 from being read as octal.
_PROBES = f"""
ticks() {{ read -r up _ </proc/uptime; now=$((${{up%.*}} * 100 + 1${{up#*.}})); }}
knock() {{
    ticks; began=$now
    if nc -w 1 "$1" "$2" </dev/null >/dev/null 2>&1; then echo open; return; fi
    ticks; if [ $((now - began)) -lt 90 ]; then echo refused; else echo silent; fi
}}
reached() {{ [ "$(knock "$1" "${{2:-{LISTENER_PORT}}}")" = open ]; }}
blocked() {{
    set -- $(knock "$1" {LISTENER_PORT} & knock "$1" {LISTENER_PORT + 1}; wait)
    [ $# = 2 ] && [ "$1" = "$2" ] && [ "$1" != open ]
}}
within() {{
    ticks; deadline=$((now + $1 * 100)); shift
    until "$@"; do ticks; [ $now -lt $deadline ] || return 1; sleep 0.1; done
}}
"""

# A container's first process ignores SIGTERM unless it asks for it.
_STOPPABLE = "trap 'exit 143' TERM\n"

IDLE = _STOPPABLE + "sleep 2147483647 & wait $!"

LISTEN = _STOPPABLE + f"httpd -f -p {LISTENER_PORT} -h /scratch & wait $!"

# Arguments: seconds, `reached` or `blocked`, address.
PROBE = _PROBES + 'if within "$@"; then echo yes; else echo no; fi; read -r _'

# Arguments: the listener's address. The first probe is made while the pod's start is being reported.
GATE = (
    _PROBES
    + _STOPPABLE
    + """
mkfifo /scratch/go
[ -n "$1" ] && blocked "$1" && : >"/scratch/blocked-$1"
: >/scratch/probed
{ read -r word </scratch/go && [ "$word" = go ]; } & wait $!
"""
)

# Arguments: seconds, listener's address, proxy's address, proxy's port, bytes of input.
ADMIT = (
    _PROBES
    + """
set -o pipefail
within 60 test -e /scratch/probed || exit
[ -z "$2" ] || [ -e "/scratch/blocked-$2" ] || within "$1" blocked "$2" || { echo open; read -r _; exit; }
[ -z "$3" ] || within "$1" reached "$3" "$4" || { echo no-proxy; read -r _; exit; }
echo contained
if [ "$5" != 0 ]; then
    rm -rf /input/* && mkfifo /scratch/$$ || exit
    sha256sum </scratch/$$ >/scratch/$$.sum &
    head -c "$5" | tee /scratch/$$ | tar -x -C /input && wait $! && cat /scratch/$$.sum || exit
fi
read -r word && echo released && echo "$word" >/scratch/go
"""
)

# Arguments: most KiB, most entries. The kubelet's own check of a volume's size can be minutes late.
COLLECTOR = (
    _STOPPABLE
    + f"""
while sleep 2; do
    du -ak /output 2>/dev/null | awk -v kib="$1" -v most="$2" 'END {{ exit $1 > kib || NR > most + 1 }}' ||
        exit {OVER_LIMIT}
done & wait $!
"""
)

# tar passes over sockets, so each is swapped for a pipe, which fails the unit just the same.
# It waits at the end, since bytes still on their way can be dropped when the process is gone.
SEND_OUTPUT = """
set -o pipefail
find /output -mindepth 1 -type s -exec sh -c 'rm "$1" && mkfifo "$1"' sh {} ';' -o \\
    '(' -type d ! -perm -700 -o -type f ! -perm -400 ')' -exec chmod u+rwX {} ';' || exit
mkfifo /scratch/$$ || exit
sha256sum </scratch/$$ >/scratch/$$.sum &
tar -c -C /output . | tee /scratch/$$ && wait $! && cat /scratch/$$.sum >&2 && read -r _
"""

# Arguments: a file, the first byte wanted (from 1), the most bytes. The count comes first, on a line.
SEND_NEW_BYTES = """
{ [ -f "$1" ] && [ ! -L "$1" ] && timeout 10 tail -c "+$2" "$1" | head -c "$3"; } >/scratch/new 2>/dev/null
wc -c </scratch/new && cat /scratch/new && read -r _
"""

# squid logs a tunnel only when the tunnel closes.
STOP_SQUID = f"""
if read -r pid <{SQUID_PID} && kill -INT "$pid"; then
    while kill -0 "$pid"; do sleep 0.05; done
fi 2>/dev/null
"""

# What with-mysql and with-redis share. It gives them $dir, which is removed at the end, and $password.
#
# Each defines `server_command NAME PORT`, which sets $url and two arrays: $command runs the server
# in the foreground, and $is_ready succeeds once it takes clients. Its output is in $dir/NAME.log.

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

dir=$(mktemp -d "${TMPDIR:-/tmp}/lifecycle-server.XXXXXX")
child=
clean_up() {
  trap '' HUP INT TERM
  [ -z "$child" ] || kill "$child" 2>/dev/null || true
  for server in main spare; do
    [ ! -x "$dir/$server.ctl" ] || "$dir/$server.ctl" kill || true
  done
  rm -rf "$dir"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# Without a password, every user of this machine would be the server's superuser.
password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')

# The body of NAME.ctl. The server's parent stays to remove the file with its process id, so the
# file is there for exactly as long as the server is.
control() {
  local action=$1 pid=$dir/$name.pid
  shift
  if [ "$action" = kill ]; then
    [ ! -e "$pid" ] || kill -KILL "$(<"$pid")"
    while [ -e "$pid" ] && ((SECONDS < 10)); do sleep 0.02; done
    [ ! -e "$pid" ]
    return
  fi
  [ ! -e "$pid" ] || return 0
  : >"$pid"
  : >"$dir/$name.log"
  {
    trap '' HUP INT
    "${command[@]}" "$@" &
    echo $! >"$pid"
    wait $!
    rm -f "$pid"
  } >>"$dir/$name.log" 2>&1 </dev/null &
  until "${is_ready[@]}" 2>/dev/null; do
    [ -e "$pid" ] && ((SECONDS < 120)) || return 1
    sleep 0.02
  done
}

# Writes NAME.ctl and sets $url. The port lies below those that clients are given, so it is still
# free after a restart.
prepare() {
  local name=$1 command is_ready
  server_command "$name" $((15000 + RANDOM % 15000))
  {
    echo '#!/usr/bin/env bash'
    declare -p dir name command is_ready
    declare -f control
    echo 'control "$@"'
  } >"$dir/$name.ctl"
  chmod +x "$dir/$name.ctl"
}

# run_beside_servers PREFIX COMMAND...: the variables that the command is given begin with PREFIX.
run_beside_servers() {
  local prefix=$1 tries=0 status=0
  shift
  until prepare main && "$dir/main.ctl" start; do
    ((++tries < 5)) || fail "the server did not start: $(tail -n 5 "$dir/main.log")"
  done
  export "${prefix}_URL=$url"
  prepare spare
  export "${prefix}_SPARE_URL=$url" "${prefix}_SPARE_CTL=$dir/spare.ctl"

  # In the background, because bash puts off its traps while a foreground command runs.
  (trap - INT QUIT && exec "$@") <&0 &
  child=$!
  wait "$child" || status=$?
  child=
  exit "$status"
}

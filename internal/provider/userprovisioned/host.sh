#!/bin/bash
# Runs as root on a host, as: ACTION OWNER [SHA256]. The host keeps its own record of whose it is, so
# that neither a lost reply nor a lost claim makes it a node twice.
set -euo pipefail
dir=/etc/remuda
owner=$(cat $dir/owner 2>/dev/null || true)

reject() { echo "remuda: $*"; exit 1; }

check() {
  [[ -z $owner || $owner == "$1" ]] || reject "it is the node of another Machine; run /opt/remuda/reset on it"
  [[ -n $owner || ! -e /etc/kubernetes/kubelet.conf ]] || reject "it is a Kubernetes node already"
}

case $1 in
check)
  check "$2"
  ;;
join)
  check "$2"
  mkdir -p $dir
  exec 9>$dir/lock
  flock 9
  echo "$2" >$dir/owner
  [[ ! -e $dir/started ]] || exit 0
  # A connection that breaks must not leave half a script to run.
  (umask 077 && cat >$dir/user-data)
  [[ $(sha256sum <$dir/user-data) == "$3  -" ]] || reject "the user data arrived incomplete"
  bash $dir/user-data </dev/null >$dir/user-data.log 2>&1 9>&- || reject "the user data failed; see $dir/user-data.log on it"
  touch $dir/started
  rm $dir/user-data
  ;;
reset)
  [[ $owner == "$2" ]] || exit 0
  exec 9>$dir/lock
  flock -n 9 || reject "its user data is still running"
  [[ ! -e /opt/remuda/reset ]] || bash /opt/remuda/reset >$dir/reset.log 2>&1 9>&- || reject "the reset failed; see $dir/reset.log on it"
  rm -rf $dir
  ;;
esac

#!/bin/bash
# node-address any|second RANGE... writes the kubelet's --node-ip for its unit: for each IP family, an address of
# this host from the ranges. With any, that of the default route's interface comes first. With second, only the
# other Ethernet interfaces count. If there is none, the kubelet chooses.
set -euo pipefail
mode=$1
shift
default=$({ ip -o route show default; ip -6 -o route show default; } | sed -n '1s/.* dev \([^ ]*\).*/\1/p')
for range in "$@"; do
  ip -o address show scope global to "$range"
done | awk -v mode="$mode" -v main="$default" '
  mode == "second" && ($2 == main || $2 !~ /^(eth|en)/) { next }
  !($3 in address) { families[++count] = $3 }
  !($3 in address) || ($2 == main && device[$3] != main) { sub("/.*", "", $4); address[$3] = $4; device[$3] = $2 }
  END { print "NODE_IP=" (count ? "--node-ip=" address[families[1]] : "") (count > 1 ? "," address[families[2]] : "") }
' >"${NODE_IP_FILE:-/run/remuda-node-address}"

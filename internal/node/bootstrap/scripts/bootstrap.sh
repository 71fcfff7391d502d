#!/bin/bash
# Makes this host a Kubernetes node. systemd runs it again after a failure, and finished steps are skipped.
# This is the first stage: it needs only the token and the cluster's CA, and fetches what the user data leaves out.
set -euo pipefail
export PATH=/opt/bin:$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive
state=/var/lib/remuda
# shellcheck source=/dev/null
. /etc/remuda/token

die() { echo "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

use_proxy() {
  set -a
  # shellcheck source=/dev/null
  [[ ! -e /etc/remuda/proxy.env ]] || . /etc/remuda/proxy.env
  set +a
}

# post SUBRESOURCE HEADER ARGUMENT... passes the headers through stdin, since arguments are public.
post() {
  printf 'header = "%s"\n' "Authorization: Bearer $TOKEN" "$2" |
    curl -sS -K - -X POST --cacert /etc/kubernetes/pki/ca.crt "${@:3}" "$MACHINE_URL/$1"
}

# report STEP FAILED [OUTPUT] never fails.
report() {
  post bootreport 'Content-Type: application/json' -o /dev/null -m 5 \
    -d "{\"apiVersion\":\"machine.remuda.io/v1beta1\",\"kind\":\"BootReportRequest\",\"step\":\"$1\",\"failed\":$2,\"output\":\"${3:-}\"}" || true
}

# step NAME COMMAND... announces only its first attempt, so that a failure stays on show during retries.
step() {
  local name=$1 log=$state/$1.log status
  shift
  [[ ! -e $state/$name.done ]] || return 0
  [[ -e $log ]] || report "$name" false
  echo "step $name"
  set +e
  (set -e; "$@") >"$log" 2>&1
  status=$?
  set -e
  cat "$log"
  if ((status)); then
    report "$name" true "$(tail -n 12 "$log" | tail -c 2000 | base64 -w0)"
    exit 1
  fi
  # Otherwise a reset could keep the mark, and lose what the step wrote.
  sync
  touch "$state/$name.done"
}

fetch_files() {
  local key code
  if ! has curl; then
    use_proxy
    apt-get -q update
    apt-get -qy -o DPkg::Lock::Timeout=300 install --no-install-recommends curl
  fi
  key=$(printf %s "$TOKEN" | sha256sum)
  code=$(post bootfiles "Remuda-Boot-Key: ${key%% *}" --noproxy '*' -m 120 -o files -w '%{http_code}')
  [[ $code == 200 ]] || die "the API server answered $code: $(tr -d '\n' <files | head -c 500)"
}

mkdir -p $state/downloads
chmod 700 $state
cd $state/downloads
# It runs cloud-init itself, on the user data that is meant for the system that it installs.
[[ ! -e /snap/subiquity ]] || step check-system die "this is Ubuntu's installer, which runs in memory; use another image"
if [[ -n $FETCH ]]; then
  step fetch-files fetch_files
  step write-files bash files
  rm -f files
fi
use_proxy
for part in /etc/remuda/settings /opt/remuda/host /opt/remuda/steps; do
  # shellcheck source=/dev/null
  . $part
done
rm -rf /etc/remuda/token /etc/remuda/activation-key /etc/remuda/settings $state/downloads

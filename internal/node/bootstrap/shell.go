package bootstrap

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
)

//go:embed scripts/reset.sh
var resetScript string

// shellInstaller returns a script that does on a running host what cloud-init does on a new one. It
// lists what it writes, so that the host can be reset.
func shellInstaller(files []file) []byte {
	script := bytes.NewBufferString(`#!/bin/bash
set -euo pipefail
umask 022
mkdir -p /etc/remuda
put() {
  if [[ -e $2 ]] && ! grep -qsxzF -- "$2" /etc/remuda/files; then mv -- "$2" "$2.before-remuda"; fi
  printf '%s\0' "$2" >>/etc/remuda/files
  base64 -d <<<"$3" | gunzip | install -D -m "$1" /dev/stdin "$2"
}
`)
	for _, f := range append([]file{{"/opt/remuda/reset", 0o755, resetScript}}, files...) {
		fmt.Fprintf(script, "put %04o %s %s\n", uint32(f.mode), quote(f.path), base64.StdEncoding.EncodeToString(compress([]byte(f.content))))
	}
	for _, command := range startCommands {
		script.WriteString(strings.Join(command, " ") + "\n")
	}
	return script.Bytes()
}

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

// keepOriginal lists a file, and moves aside the one that it replaces, so that the host can be reset.
const keepOriginal = `  if [[ -e $2 ]] && ! grep -qsxzF -- "$2" /etc/remuda/files; then mv -- "$2" "$2.before-remuda"; fi
  printf '%s\0' "$2" >>/etc/remuda/files
`

// writer returns a script that writes files on a running host.
func writer(files []file, reversible bool) []byte {
	script := bytes.NewBufferString("#!/bin/bash\nset -euo pipefail\numask 022\nmkdir -p /etc/remuda\nput() {\n")
	if reversible {
		script.WriteString(keepOriginal)
	}
	script.WriteString(`  base64 -d <<<"$3" | gunzip | install -D -m "$1" /dev/stdin "$2"` + "\n}\n")
	for _, f := range files {
		fmt.Fprintf(script, "put %04o %s %s\n", uint32(f.mode), quote(f.path), base64.StdEncoding.EncodeToString(compress([]byte(f.content))))
	}
	script.WriteString("systemctl daemon-reload\n")
	return script.Bytes()
}

// shellInstaller returns a script that does on a running host what cloud-init does on a new one.
func shellInstaller(files []file) []byte {
	script := writer(append([]file{{"/opt/remuda/reset", 0o755, resetScript}}, files...), true)
	for _, command := range startCommands[1:] {
		script = append(script, strings.Join(command, " ")+"\n"...)
	}
	return script
}

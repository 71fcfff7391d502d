// Package version says which release this is.
package version

import "runtime/debug"

// API names the set of fields that this source tree has, to the servers of later releases. Unlike String,
// it is also right in another module's program.
const API = "v0.2"

// release is set by the linker for release builds.
var release string

// String returns the release, or the module version after `go install`, or "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

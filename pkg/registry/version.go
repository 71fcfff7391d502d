package registry

import (
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
)

// supersede keeps the last good version in the write that replaces it, so that no pool sees one without the other.
func supersede[T resolve.Versioned](object, old T) { resolve.Supersede(object, old, time.Now()) }

func versionColumn[T resolve.Versioned]() column[T] {
	return textColumn("State", "Whether machines have come up with the spec.", func(object T) string {
		return string(resolve.VersionsOf(object).Status.State)
	})
}

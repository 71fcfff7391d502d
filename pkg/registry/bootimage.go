package registry

import (
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func bootImageKind() anyKind {
	type image = *v1beta1.BootImage
	return &kind[image]{
		resource:   "bootimages",
		shortNames: []string{"rimage"},
		columns: []column[image]{
			numberColumn("Images", "The number of entries.", func(i image) int32 { return int32(len(i.Spec.Images)) }),
			versionColumn[image](),
		},
		validate:      validation.ValidateBootImage,
		prepareUpdate: supersede[image],
		warnOnUpdate:  withDeadline(warnOfImageDrift),
	}
}

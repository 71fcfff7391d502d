package baremetal

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/redfish"
)

// The habits of controllers that this file allows for are those that OpenStack's sushy and Ironic record.

// chooseDrives returns the drives for the installer and for the seed.
func chooseDrives(drives []*redfish.VirtualMedia) (image, seed *redfish.VirtualMedia, err error) {
	// Cisco and OpenBMC also list the drives of their remote consoles, which take no URL.
	haveAction := slices.ContainsFunc(drives, func(drive *redfish.VirtualMedia) bool { return drive.SupportsMediaInsert })
	drives = slices.DeleteFunc(drives, func(drive *redfish.VirtualMedia) bool {
		return strings.Contains(drive.Name, "vKVM") || (haveAction && !drive.SupportsMediaInsert)
	})
	slices.SortFunc(drives, func(a, b *redfish.VirtualMedia) int { return cmp.Compare(a.ODataID, b.ODataID) })
	optical := slices.DeleteFunc(slices.Clone(drives), func(drive *redfish.VirtualMedia) bool { return !isOptical(drive) })
	sticks := slices.DeleteFunc(drives, func(drive *redfish.VirtualMedia) bool {
		return isOptical(drive) || !slices.Contains(drive.MediaTypes, redfish.USBStickMediaType)
	})
	// A stick is the better place for the seed, since a second optical drive might be the one that boots.
	if len(optical) > 0 {
		if others := slices.Concat(sticks, optical[1:]); len(others) > 0 {
			return optical[0], others[0], nil
		}
	}
	return nil, nil, errors.New("its controller must offer two virtual drives, one of them a CD or DVD")
}

func isOptical(drive *redfish.VirtualMedia) bool {
	return slices.Contains(drive.MediaTypes, redfish.CDMediaType) || slices.Contains(drive.MediaTypes, redfish.DVDMediaType)
}

func holds(drive *redfish.VirtualMedia, image string) bool {
	return drive.Inserted && drive.Image == image
}

// load takes a step towards having an image in a drive. A drive takes none until it is seen empty.
func load(drive *redfish.VirtualMedia, image string) error {
	switch {
	case holds(drive, image):
		return nil
	case drive.Inserted:
		return eject(drive)
	default:
		return insert(drive, image)
	}
}

// insert sends as little as the controller accepts: Supermicro's rejects optional parameters, and others demand some.
func insert(drive *redfish.VirtualMedia, image string) (err error) {
	if !drive.SupportsMediaInsert {
		// Lenovo's drives have no actions.
		return drive.Patch(drive.ODataID, redfish.VirtualMediaConfig{Image: image, Inserted: true, WriteProtected: true})
	}
	scheme, _, _ := strings.Cut(image, ":")
	protocol := redfish.TransferProtocolType(strings.ToUpper(scheme))
	for _, config := range []redfish.VirtualMediaConfig{
		{Image: image},
		{Image: image, TransferProtocolType: protocol},
		{Image: image, TransferProtocolType: protocol, TransferMethod: redfish.StreamTransferMethod},
	} {
		err = drive.InsertMediaConfig(config)
		if rejection, ok := errors.AsType[*statusError](err); !ok || rejection.status != http.StatusBadRequest {
			break
		}
	}
	return err
}

func eject(drive *redfish.VirtualMedia) error {
	if drive.SupportsMediaEject {
		return drive.EjectMedia()
	}
	return drive.Patch(drive.ODataID, struct {
		Image    *string
		Inserted bool
	}{})
}

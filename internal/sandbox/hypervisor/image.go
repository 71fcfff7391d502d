package hypervisor

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// openImage rejects what is easily downloaded by mistake, such as an archive or an error page.
func openImage(path string) (*os.File, error) {
	image, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cloud image: %w", err)
	}
	var sector [512]byte
	_, err = io.ReadFull(image, sector[:])
	if qcow2, partitioned := bytes.HasPrefix(sector[:], []byte("QFI\xfb")), bytes.HasSuffix(sector[:], []byte{0x55, 0xaa}); err != nil || (!qcow2 && !partitioned) {
		return nil, errors.Join(fmt.Errorf("%s is not a disk image in qcow2 or raw format; if it is compressed, unpack it", path), image.Close())
	}
	return image, nil
}

// upload names the volume after its content, because VMs go on reading it: another image must never replace it.
func upload(client *libvirt.Libvirt, pool libvirt.StoragePool, image io.ReadSeeker) (name string, err error) {
	digest := sha256.New()
	if _, err := image.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	size, err := io.Copy(digest, image)
	if err != nil {
		return "", err
	}
	name = fmt.Sprintf("sandbox-%x.img", digest.Sum(nil)[:8])

	volume, err := client.StorageVolLookupByName(pool, name)
	if errorCode(err) == libvirt.ErrNoStorageVol {
		volume, err = createEmpty(client, pool, name)
	}
	if err != nil {
		return "", err
	}
	// An upload that was interrupted has left a shorter file.
	if _, _, stored, err := client.StorageVolGetInfoFlags(volume, uint32(libvirt.StorageVolGetPhysical)); err != nil || stored == uint64(size) {
		return name, err
	}
	if _, err := image.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	if err := client.StorageVolUpload(volume, image, 0, uint64(size), 0); err != nil {
		return "", err
	}
	// Only now does libvirt learn the volume's format.
	return name, client.StoragePoolRefresh(pool, 0)
}

func createEmpty(client *libvirt.Libvirt, pool libvirt.StoragePool, name string) (libvirt.StorageVol, error) {
	text, err := (&libvirtxml.StorageVolume{Name: name, Capacity: &libvirtxml.StorageVolumeSize{}}).Marshal()
	if err != nil {
		return libvirt.StorageVol{}, err
	}
	return client.StorageVolCreateXML(pool, text, 0)
}

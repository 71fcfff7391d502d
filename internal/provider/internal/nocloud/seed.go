// Package nocloud writes what cloud-init reads where there is no metadata service: a seed volume and a network configuration.
package nocloud

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
)

// The layout of the image, in sectors. ISO 9660 leaves the first sixteen unused.
const (
	sectorSize                                                                = 2048
	volumeSector, endSector, littlePathSector, bigPathSector, directorySector = 16, 17, 18, 19, 20
	// paddingSectors follow the data, because drives read ahead.
	paddingSectors = 150
)

// Seed returns an ISO 9660 volume for cloud-init's NoCloud source. The network may be nil.
func Seed(name string, userData []byte, network *Netplan) ([]byte, error) {
	files := []file{{"META-DATA.;1", fmt.Appendf(nil, "instance-id: %q\nlocal-hostname: %q\n", name, name)}}
	if network != nil {
		content, err := json.Marshal(network)
		if err != nil {
			return nil, err
		}
		files = append(files, file{"NETWORK-CONFIG.;1", content})
	}
	return volumeOf(append(files, file{"USER-DATA.;1", userData})), nil
}

type file struct {
	name    string
	content []byte
}

// volumeOf takes files in the order of their names, which Linux shows in lower case. It is written here
// because the libraries build in a folder, and the user data is to touch no disk.
func volumeOf(files []file) []byte {
	directory := append(record("\x00", directorySector, sectorSize, true), record("\x01", directorySector, sectorSize, true)...)
	image := make([]byte, (directorySector+1)*sectorSize)
	for _, file := range files {
		directory = append(directory, record(file.name, len(image)/sectorSize, len(file.content), false)...)
		image = append(image, file.content...)
		image = append(image, make([]byte, sectorSize-len(image)%sectorSize)...)
	}
	image = append(image, make([]byte, paddingSectors*sectorSize)...)
	copy(image[directorySector*sectorSize:], directory)
	copy(image[endSector*sectorSize:], "\xffCD001\x01")
	copy(image[littlePathSector*sectorSize:], []byte{1, 0, directorySector, 0, 0, 0, 1, 0, 0, 0})
	copy(image[bigPathSector*sectorSize:], []byte{1, 0, 0, 0, 0, directorySector, 0, 1, 0, 0})

	volume := image[volumeSector*sectorSize:]
	copy(volume, fmt.Sprintf("\x01CD001\x01\x00%32s%-32s", "", "CIDATA"))
	copy(volume[80:], bothEndian(len(image)/sectorSize))
	copy(volume[120:], []byte{1, 0, 0, 1, 1, 0, 0, 1, 0, sectorSize >> 8, sectorSize >> 8, 0}) // one volume, the first, and the sector size
	copy(volume[132:], bothEndian(10))                                                         // the length of a path table
	volume[140], volume[151] = littlePathSector, bigPathSector
	copy(volume[156:], record("\x00", directorySector, sectorSize, true))
	copy(volume[190:], strings.Repeat(" ", 623)+strings.Repeat("0000000000000000\x00", 4)+"\x01") // no names, no dates, and the version
	return image
}

// record returns a directory's entry.
func record(name string, sector, size int, isDirectory bool) []byte {
	entry := make([]byte, 33+len(name)+(len(name)+1)%2)
	entry[0] = byte(len(entry))
	copy(entry[2:], bothEndian(sector))
	copy(entry[10:], bothEndian(size))
	copy(entry[18:], []byte{70, 1, 1}) // 1 January 1970
	if isDirectory {
		entry[25] = 2
	}
	copy(entry[28:], []byte{1, 0, 0, 1, byte(len(name))})
	copy(entry[33:], name)
	return entry
}

func bothEndian(value int) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(value)), uint32(value))
}

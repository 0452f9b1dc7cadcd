package qemu

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const sectorSize = 2048

// The sectors of an ISO 9660 image with one folder. The files follow.
const (
	volumeSector = 16 + iota
	terminatorSector
	littlePathSector
	bigPathSector
	rootSector
	firstFileSector
)

// buildISO returns an ISO 9660 image of a few files. Linux shows its names in
// lower case. The same files give the same bytes, so a guest that resumes from
// a snapshot finds the drive as it left it.
func buildISO(label string, files map[string]string) []byte {
	image := make([]byte, firstFileSector*sectorSize)
	self := directoryRecord("\x00", rootSector, sectorSize, true)
	root := slices.Concat(self, directoryRecord("\x01", rootSector, sectorSize, true))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		root = append(root, directoryRecord(strings.ToUpper(name)+".;1", len(image)/sectorSize, len(content), false)...)
		image = append(image, content...)
		image = append(image, make([]byte, -len(image)&(sectorSize-1))...)
	}
	// Linux reads ahead on a CD, so images customarily end in this much padding.
	image = append(image, make([]byte, 150*sectorSize)...)

	sector := func(n int) []byte { return image[n*sectorSize : (n+1)*sectorSize] }
	copy(sector(rootSector), root)
	copy(sector(terminatorSector), "\xffCD001\x01")
	copy(sector(littlePathSector), []byte{1, 0, rootSector, 0, 0, 0, 1, 0})
	copy(sector(bigPathSector), []byte{1, 0, 0, 0, 0, rootSector, 0, 1})

	const pathTableSize = 10
	volume := sector(volumeSector)
	copy(volume, fmt.Sprintf("\x01CD001\x01\x00%-32s%-32s", "", label))
	copy(volume[80:], bothEndian32(len(image)/sectorSize))
	copy(volume[120:], slices.Concat(bothEndian16(1), bothEndian16(1), bothEndian16(sectorSize), bothEndian32(pathTableSize)))
	binary.LittleEndian.PutUint32(volume[140:], littlePathSector)
	binary.BigEndian.PutUint32(volume[148:], bigPathSector)
	copy(volume[156:], self)
	copy(volume[190:], strings.Repeat(" ", 623)+strings.Repeat("0000000000000000\x00", 4)+"\x01")
	return image
}

func directoryRecord(name string, sector, size int, folder bool) []byte {
	epoch, flags := []byte{70, 1, 1, 0, 0, 0, 0}, []byte{0, 0, 0}
	if folder {
		flags[0] = 2
	}
	record := slices.Concat([]byte{0, 0}, bothEndian32(sector), bothEndian32(size), epoch, flags, bothEndian16(1), []byte{byte(len(name))}, []byte(name))
	record = append(record, make([]byte, len(record)%2)...)
	record[0] = byte(len(record))
	return record
}

func bothEndian16(n int) []byte {
	return binary.BigEndian.AppendUint16(binary.LittleEndian.AppendUint16(nil, uint16(n)), uint16(n))
}

func bothEndian32(n int) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n)), uint32(n))
}

package exchange

import (
	"encoding/binary"
	"errors"
)

// lengthBytes is the size of the length that comes before each packed record.
const lengthBytes = 4

var errDamaged = errors.New("the records from another process are damaged")

// Pack joins records into one. Two packs can be joined by appending one to the other.
func Pack(records ...[]byte) (packed []byte) {
	for _, record := range records {
		packed = binary.LittleEndian.AppendUint32(packed, uint32(len(record)))
		packed = append(packed, record...)
	}
	return packed
}

// Unpack splits what Pack has joined, which must be count records.
func Unpack(packed []byte, count int) ([][]byte, error) {
	records := make([][]byte, 0, count)
	for len(packed) >= lengthBytes {
		end := lengthBytes + int(binary.LittleEndian.Uint32(packed))
		if end > len(packed) {
			break
		}
		records = append(records, packed[lengthBytes:end])
		packed = packed[end:]
	}
	if len(packed) > 0 || len(records) != count {
		return nil, errDamaged
	}
	return records, nil
}

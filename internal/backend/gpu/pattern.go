package gpu

import (
	_ "embed"
	"encoding/binary"
	"math"
	"slices"

	"ncclbench/internal/native"
	"ncclbench/internal/pattern"
)

//go:embed pattern.ptx
var patternPTX string

// The layout of the kernel's job, which pattern.ptx describes.
const (
	vectorBytes  = 16
	tallyBytes   = 16
	headerBytes  = 32
	tileBytes    = vectorBytes * pattern.Period
	segmentBytes = 32
	maxSegments  = 4096
	jobBytes     = headerBytes + tileBytes + maxSegments*segmentBytes

	blockThreads = 256
	// blocksPerMultiprocessor gives each multiprocessor several rounds of blocks,
	// so that none sits idle at the end.
	blocksPerMultiprocessor = 32
)

func (d *device) Fill(at native.Address, region pattern.Region) error {
	_, err := d.runPattern(at, region, 0)
	return err
}

func (d *device) Compare(at native.Address, region pattern.Region) (pattern.Mismatch, error) {
	return d.runPattern(at, region, region.Type.Size())
}

func (d *device) Read(at native.Address, into []byte) error {
	err := d.download(at, int64(len(into)))
	copy(into, d.pinned.Bytes(int64(len(into))))
	return err
}

func (d *device) download(at native.Address, bytes int64) error {
	if err := d.stream.Download(d.pinned, at, bytes); err != nil {
		return err
	}
	return d.Wait(nil)
}

// runPattern runs the kernel on a region. The kernel compares elements of width bytes,
// or writes the region if width is 0.
func (d *device) runPattern(
	at native.Address, region pattern.Region, width int64,
) (pattern.Mismatch, error) {
	var total pattern.Mismatch
	for segments := range slices.Chunk(region.Segments, maxSegments) {
		job, longest := appendJob(d.pinned.Bytes(jobBytes)[:0], at, region.Tile, segments, width)
		if err := d.stream.Upload(d.scratch, d.pinned, int64(len(job))); err != nil {
			return total, err
		}
		neededColumns := int(longest/vectorBytes/blockThreads) + 1
		usefulColumns := d.info.Multiprocessors*blocksPerMultiprocessor/len(segments) + 1
		columns := min(neededColumns, usefulColumns)
		err := d.stream.Launch(d.kernel, columns, len(segments), blockThreads, d.scratch)
		if err != nil {
			return total, err
		}
		if err := d.download(d.scratch, tallyBytes); err != nil {
			return total, err
		}
		// The download has overwritten the start of the job with the kernel's tally.
		wrong := binary.LittleEndian.Uint64(job)
		firstWrongAddress := binary.LittleEndian.Uint64(job[8:])
		if total.Wrong == 0 && wrong > 0 {
			total.First = int64(firstWrongAddress - uint64(at))
		}
		total.Wrong += int64(wrong)
	}
	return total, nil
}

// appendJob appends the job for one launch of the kernel.
// It also returns the length of the longest segment.
func appendJob(
	job []byte, at native.Address, tile []byte, segments []pattern.Segment, width int64,
) (_ []byte, longest int64) {
	le := binary.LittleEndian
	job = le.AppendUint64(job, 0)              // wrong elements
	job = le.AppendUint64(job, math.MaxUint64) // address of the first wrong element
	job = le.AppendUint32(job, pattern.Period) // vectors in the tile
	job = le.AppendUint32(job, uint32(width))
	job = le.AppendUint64(job, 0) // padding
	for range tileBytes / len(tile) {
		job = append(job, tile...)
	}
	for _, segment := range segments {
		begin := uint64(at.Add(segment.Offset))
		// The period is odd, so in one of the tile's copies this phase has the same alignment
		// as the segment.
		start := uint64(segment.Phase)
		for start%vectorBytes != begin%vectorBytes {
			start += uint64(len(tile))
		}
		job = le.AppendUint64(job, begin)
		job = le.AppendUint64(job, begin+uint64(segment.Length))
		job = le.AppendUint32(job, uint32(start/vectorBytes))
		job = le.AppendUint32(job, uint32(segment.Key)*0x01010101) // the key in every byte
		job = le.AppendUint64(job, 0)                              // padding
		longest = max(longest, segment.Length)
	}
	return job, longest
}

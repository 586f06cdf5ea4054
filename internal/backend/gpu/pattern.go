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
	// blocksPerMultiprocessor is several waves, so that no multiprocessor idles at the end.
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

// runPattern compares elements of width bytes, or writes if width is 0.
func (d *device) runPattern(at native.Address, region pattern.Region, width int64) (pattern.Mismatch, error) {
	var total pattern.Mismatch
	for segments := range slices.Chunk(region.Segments, maxSegments) {
		job, longest := appendJob(d.pinned.Bytes(jobBytes)[:0], at, region.Tile, segments, width)
		if err := d.stream.Upload(d.scratch, d.pinned, int64(len(job))); err != nil {
			return total, err
		}
		needed := int(longest/vectorBytes/blockThreads) + 1
		useful := d.info.Multiprocessors*blocksPerMultiprocessor/len(segments) + 1
		if err := d.stream.Launch(d.kernel, min(needed, useful), len(segments), blockThreads, d.scratch); err != nil {
			return total, err
		}
		if err := d.download(d.scratch, tallyBytes); err != nil {
			return total, err
		}
		if total.Wrong == 0 && binary.LittleEndian.Uint64(job) > 0 {
			total.First = int64(binary.LittleEndian.Uint64(job[8:]) - uint64(at))
		}
		total.Wrong += int64(binary.LittleEndian.Uint64(job))
	}
	return total, nil
}

// appendJob lays out one launch, and returns it with the length of its longest segment.
func appendJob(job []byte, at native.Address, tile []byte, segments []pattern.Segment, width int64) (_ []byte, longest int64) {
	le := binary.LittleEndian
	job = le.AppendUint64(le.AppendUint64(job, 0), math.MaxUint64)
	job = le.AppendUint64(le.AppendUint32(le.AppendUint32(job, pattern.Period), uint32(width)), 0)
	for range tileBytes / len(tile) {
		job = append(job, tile...)
	}
	for _, segment := range segments {
		begin := uint64(at.Add(segment.Offset))
		// The period is odd, so one of the tile's copies has this phase at the segment's alignment.
		start := uint64(segment.Phase)
		for start%vectorBytes != begin%vectorBytes {
			start += uint64(len(tile))
		}
		job = le.AppendUint64(le.AppendUint64(job, begin), begin+uint64(segment.Length))
		job = le.AppendUint64(le.AppendUint32(le.AppendUint32(job, uint32(start/vectorBytes)), uint32(segment.Key)*0x01010101), 0)
		longest = max(longest, segment.Length)
	}
	return job, longest
}

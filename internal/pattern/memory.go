package pattern

import (
	"bytes"
	"crypto/subtle"
	"sort"
	"sync"
)

// Mismatch is the outcome of comparing a buffer with a region.
type Mismatch struct {
	// Wrong counts elements, and First is the byte offset of the first.
	Wrong, First int64
}

// Bytes returns the length of the buffer that the region covers.
func (r Region) Bytes() int64 {
	if len(r.Segments) == 0 {
		return 0
	}
	last := r.Segments[len(r.Segments)-1]
	return last.Offset + last.Length
}

// Element returns the bits of the element at a byte offset.
func (r Region) Element(offset int64) uint64 {
	segment := r.Segments[sort.Search(len(r.Segments), func(i int) bool { return r.Segments[i].Offset > offset })-1]
	element := make([]byte, r.Type.Size())
	for i := range element {
		element[i] = r.Tile[(int64(segment.Phase)+offset-segment.Offset+int64(i))%int64(len(r.Tile))] ^ segment.Key
	}
	return r.Type.Load(element)
}

// Fill writes the region to host memory.
func (r Region) Fill(memory []byte) {
	r.pieces(func(offset int64, want []byte) { copy(memory[offset:], want) })
}

// Compare holds host memory against the region.
func (r Region) Compare(memory []byte) Mismatch {
	var m Mismatch
	size := r.Type.Size()
	r.pieces(func(offset int64, want []byte) {
		got := memory[offset:][:len(want)]
		if bytes.Equal(got, want) {
			return
		}
		for at := int64(0); at < int64(len(want)); at += size {
			if !bytes.Equal(got[at:at+size], want[at:at+size]) {
				if m.Wrong++; m.Wrong == 1 {
					m.First = offset + at
				}
			}
		}
	})
	return m
}

// pieceBytes is a multiple of every tile and element.
const pieceBytes = 8 * Period

type workspace struct{ piece, keys [pieceBytes]byte }

// workspaces are reused, since garbage from a check would be collected during the next timed batch.
var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// pieces calls use with the region's bytes in order, in whole elements and whole tiles at a time.
func (r Region) pieces(use func(offset int64, want []byte)) {
	room := workspaces.Get().(*workspace)
	defer workspaces.Put(room)
	piece, keys := room.piece[:], room.keys[:]
	for _, segment := range r.Segments {
		want := piece[:min(pieceBytes, segment.Length)]
		for filled := copy(want, r.Tile[segment.Phase:]); filled < len(want); {
			filled += copy(want[filled:], r.Tile)
		}
		if segment.Key != 0 {
			keys[0] = segment.Key
			for filled := 1; filled < len(want); filled *= 2 {
				copy(keys[filled:len(want)], keys[:filled])
			}
			subtle.XORBytes(want, want, keys)
		}
		for done := int64(0); done < segment.Length; done += pieceBytes {
			use(segment.Offset+done, want[:min(pieceBytes, segment.Length-done)])
		}
	}
}

package gpu

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/cuda"
	"ncclbench/internal/dtype"
	"ncclbench/internal/native"
	"ncclbench/internal/pattern"
	"ncclbench/internal/pattern/patterntest"
)

// openGPU returns a real device with a buffer. Without a GPU it skips the test,
// except in the GPU test bundle, where it fails the test.
func openGPU(t testing.TB, bytes int64) (*device, native.Address) {
	runtime.LockOSThread()
	d := &Driver{}
	var err error
	d.cuda, err = cuda.Load()
	if err == nil {
		d.gpus, err = d.cuda.Devices()
	}
	if err != nil && os.Getenv("NCCLBENCH_TEST_GPU") == "" {
		t.Skip("no GPU")
	}
	must(t, err)
	opened, err := d.open(0)
	must(t, err)
	buffer, err := d.cuda.Allocate(bytes)
	must(t, err)
	return opened, buffer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d *device) write(t testing.TB, at native.Address, data []byte) {
	for piece := range slices.Chunk(data, jobBytes) {
		copy(d.pinned.Bytes(jobBytes), piece)
		must(t, d.stream.Upload(at, d.pinned, int64(len(piece))))
		must(t, d.Wait(nil))
		at = at.Add(int64(len(piece)))
	}
}

func (d *device) read(t testing.TB, at native.Address, length int64) []byte {
	data := make([]byte, length)
	for piece := range slices.Chunk(data, jobBytes) {
		must(t, d.Read(at, piece))
		at = at.Add(int64(len(piece)))
	}
	return data
}

func TestKernelCatchesPlantedFaults(t *testing.T) {
	const count = 3*pattern.Period + 5
	d, buffer := openGPU(t, count*dtype.MaxSize)
	for _, kind := range dtype.Types {
		for _, op := range dtype.Ops {
			expected, right, faulty := patterntest.Faults(kind, op, 5, 3, count)
			faulty["nothing"] = right
			for fault, output := range faulty {
				d.write(t, buffer, output)
				got, err := d.Compare(buffer, expected)
				must(t, err)
				want := expected.Compare(output)
				foundFault, hasFault := got.Wrong != 0, fault != "nothing"
				if got != want || foundFault != hasFault {
					t.Errorf("%s %s with %s: the kernel found %+v, the host %+v",
						kind, op, fault, got, want)
				}
			}
		}
	}
}

func TestKernelFillsExactlyItsSegments(t *testing.T) {
	const room, margin = 4 * units.MiB, 64
	d, buffer := openGPU(t, room+4*margin)
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		kind := dtype.Types[random.IntN(len(dtype.Types))]
		c := collective.AllGatherV
		ranks := 1 + random.IntN(2*maxSegments)>>random.IntN(13)
		if random.IntN(2) == 0 {
			c = collective.ReduceScatter
		}
		size := random.Int64N(room) >> random.IntN(12)
		shape := c.Shape(size, kind.Size(), ranks, 0, &collective.Traffic{Skew: collective.Zipf})
		seed := random.IntN(100)
		source := new(pattern.Source)
		input, expected := source.Regions(shape, shape.Layout(0), kind, dtype.Sum, 0, seed)
		for _, region := range []pattern.Region{input, expected} {
			skip := margin + random.Int64N(16)*kind.Size()/2/kind.Size()*kind.Size()
			want := make([]byte, skip+region.Bytes()+margin)
			d.write(t, buffer, want)
			region.Fill(want[skip:])
			must(t, d.Fill(buffer.Add(skip), region))
			if !bytes.Equal(d.read(t, buffer, int64(len(want))), want) {
				t.Fatalf("%s of %s on %d ranks, at offset %d: the kernel and the host differ",
					c, kind, ranks, skip)
			}
			got, err := d.Compare(buffer.Add(skip), region.Inverse())
			must(t, err)
			elements := region.Bytes() / kind.Size()
			if got.Wrong != elements || got.First != 0 {
				t.Fatalf("%s of %s on %d ranks: %+v of %d elements differ from their inverse",
					c, kind, ranks, got, elements)
			}
		}
	}
}

func wholeBuffer(bytes int64) pattern.Region {
	shape := collective.Broadcast.Shape(bytes, 1, 1, 0, nil)
	region, _ := new(pattern.Source).Regions(shape, shape.Layout(0), dtype.Uint8, dtype.Sum, 0, 0)
	return region
}

func TestKernelReachesBeyondFourGiB(t *testing.T) {
	const bytes = 4*units.GiB + 4099
	d, buffer := openGPU(t, bytes)
	region := wholeBuffer(bytes)
	must(t, d.Fill(buffer, region))
	d.write(t, buffer.Add(bytes-2), []byte{byte(region.Element(bytes-2)) ^ 1})
	got, err := d.Compare(buffer, region)
	must(t, err)
	if got != (pattern.Mismatch{Wrong: 1, First: bytes - 2}) {
		t.Errorf("found %+v, want one wrong element at %d", got, bytes-2)
	}
}

// BenchmarkMemory compares the kernel with the GPU's own copy.
// The copy's bytes count twice: once as read, and once as written.
func BenchmarkMemory(b *testing.B) {
	const bytes = 2 * units.GiB
	d, buffer := openGPU(b, 2*bytes)
	region := wholeBuffer(bytes)
	copyCall := d.stream.CopyCall(buffer.Add(bytes), buffer, bytes)
	runFill := func() error { return d.Fill(buffer, region) }
	runCheck := func() error {
		_, err := d.Compare(buffer, region)
		return err
	}
	runCopy := func() error {
		must(b, copyCall.Run())
		return d.Wait(nil)
	}
	for _, work := range []struct {
		name  string
		bytes int64
		run   func() error
	}{
		{name: "fill", bytes: bytes, run: runFill},
		{name: "check", bytes: bytes, run: runCheck},
		{name: "copy", bytes: 2 * bytes, run: runCopy},
	} {
		b.Run(work.name, func(b *testing.B) {
			runtime.LockOSThread()
			must(b, d.driver.cuda.Use(d.info))
			b.SetBytes(work.bytes)
			for b.Loop() {
				must(b, work.run())
			}
		})
	}
}

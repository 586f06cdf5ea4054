package session

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func sysfsOf(files map[string]string) fstest.MapFS {
	sysfs := fstest.MapFS{}
	for path, text := range files {
		sysfs[path] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return sysfs
}

func TestOnlyActivePortsCountAsRDMA(t *testing.T) {
	const first, second = "class/infiniband/mlx5_0/ports/1/state", "class/infiniband/mlx5_1/ports/1/state"
	const slingshot = "class/cxi/cxi0/device/net/hsn0/operstate"
	for _, c := range []struct {
		files map[string]string
		want  bool
	}{
		{nil, false},
		{map[string]string{first: "1: DOWN", second: "2: INIT"}, false},
		{map[string]string{first: "1: DOWN", second: "4: ACTIVE"}, true},
		{map[string]string{slingshot: "up"}, true},
		{map[string]string{slingshot: "down"}, false},
		{map[string]string{"class/cxi/cxi0/device/numa_node": "0"}, true},
	} {
		if got := hasActiveRDMA(sysfsOf(c.files)); got != c.want {
			t.Errorf("%v: got %v", c.files, got)
		}
	}
}

func TestHardwareThreadsShareACore(t *testing.T) {
	files := map[string]string{}
	for cpu, siblings := range []string{"0,2", "1,3", "0,2", "1,3"} {
		files[fmt.Sprintf("devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = siblings
	}
	for want, cpus := range [][]int{{0, 1, 2, 3}, {0, 2}, {0, 1}} {
		if got := boundCores(sysfsOf(files), cpus); got != want {
			t.Errorf("processors %v: got %d cores, want %d", cpus, got, want)
		}
	}
}

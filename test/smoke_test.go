package test

import "testing"

// smokeOnFakes has modelled times that are far above what a busy machine adds to them.
func smokeOnFakes(t *testing.T, flags string, env ...string) *process {
	l := launch{args: "smoke -e 256K " + flags}
	return onFakes(t, l, append(env, "FAKE_PROBE_US=4000")...).run(t)
}

func TestSmokeNamesTheSlowGPU(t *testing.T) {
	smokeOnFakes(t, "--threshold 50", "FAKE_FAULT=slow", "FAKE_FAULT_GPU=1",
		"FAKE_GPUS=0,1,2", "SLURM_STEP_NUM_TASKS=1").
		complains(1, " is slow").
		prints("3 × Fake GPU", `FAIL: \S+ GPU 0000:01:00.0 is slow: `)
	smokeOnFakes(t, "--threshold 50", "FAKE_FAULT=slowcopy", "FAKE_FAULT_GPU=2").
		complains(1, "GPU 0000:02:00.0 is slow on its own")
}

func TestSmokeAllowsForTheDriversTopology(t *testing.T) {
	smokeOnFakes(t, "--threshold 50", "FAKE_GPUS=0,1,2", "FAKE_BRIDGE=1").exits(0).
		prints("Link over NVLink ×12: ", "Link over one PCIe switch, 2 links: ", "(?m)^PASS").
		says("GPU 0000:02:00.0 was not judged")
	smokeOnFakes(t, "--threshold 50", "FAKE_GPUS=0,1,2", "FAKE_BRIDGE=1", "FAKE_NO_NVML=1").
		complains(1, "GPU 0000:02:00.0 is slow").
		says("the driver's topology cannot be used: nvmlInit_v2 failed")
}

func TestSmokeOnOneGPU(t *testing.T) {
	smokeOnFakes(t, "", "FAKE_GPUS=0").exits(0).prints("no link was exercised", "(?m)^PASS")
	smokeOnFakes(t, "--share-gpu -g 2 --min-busbw 0.0000001", "FAKE_GPUS=0").exits(1).
		prints("FAIL: --min-busbw 1e-07 cannot pass .*no link was exercised")
}

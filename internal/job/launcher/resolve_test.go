package launcher

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
)

// environment returns a getenv for settings that are separated by spaces.
// If a name is set twice, the first value counts.
func environment(settings string) func(string) string {
	return func(name string) string {
		_, rest, _ := strings.Cut(" "+settings, " "+name+"=")
		value, _, _ := strings.Cut(rest, " ")
		return value
	}
}

const (
	torch    = "RANK=9 WORLD_SIZE=16 MASTER_ADDR=head MASTER_PORT=29500 "
	ray      = torch + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=8 "
	torchrun = ray + "TORCHELASTIC_RUN_ID=none "
	srun     = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 " +
		"SLURM_STEP_NODELIST=gpu[07-08] SLURM_JOB_ID=55 SLURM_STEP_ID=0 "
	mpirun   = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 "
	kubeflow = "PET_NNODES=2 PET_NODE_RANK=1 PET_MASTER_ADDR=job-node-0-0.job " +
		"JOB_COMPLETION_INDEX=1 "
	byHand = "NCCLBENCH_RENDEZVOUS=n1:7000 NCCLBENCH_PROCESS=2 NCCLBENCH_PROCESSES=3 "
)

func describe(l Launcher) string {
	text := fmt.Sprintf("%s %d/%d", l.Kind.SavedName(), l.Rank, l.Size)
	if l.OverTCP() {
		text += fmt.Sprintf(" at %s:%d", l.Rendezvous.Host, l.Rendezvous.Port)
	}
	return text
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		env   string
		flags Request
		want  string
	}{
		{env: "RANK=0 SLURM_NTASKS=8", want: " 0/0"},
		{env: torchrun, want: "torchrun 9/16 at head:0"},
		{env: "LOCAL_WORLD_SIZE=16 " + torchrun, want: "torchrun 9/16 at 127.0.0.1:0"},
		{env: "RANK=0 WORLD_SIZE=1 " + torchrun, want: "torchrun 0/1"},
		{env: ray, want: "torch-variables 9/16 at head:0"},
		{env: kubeflow, want: "kubeflow 1/2 at job-node-0-0.job:0"},
		{env: "PET_NNODES=1 PET_NODE_RANK=0 " + kubeflow, want: "kubeflow 0/1"},
		{env: srun, want: "srun 1/2 at gpu07:0"},
		{env: byHand, want: "manual 2/3 at n1:7000"},

		// MPI is used wherever it is on offer.
		{env: srun + "PMIX_RANK=1", want: "srun 1/2"},
		{env: srun + "PMI_RANK=1 PMI_SIZE=2 " + torch, want: "srun 1/2"},
		{env: srun, flags: Request{NeedsMPI: true}, want: "srun 1/2"},
		{env: mpirun + srun + kubeflow + torch, want: "openmpi 3/4"},
		{env: mpirun + "RANK=0 WORLD_SIZE=1 " + torchrun, want: "openmpi 3/4"},

		// One launcher runs inside another.
		{env: torchrun + srun + "PMIX_RANK=1", want: "torchrun 9/16 at head:0"},
		{env: torchrun + mpirun, want: "torchrun 9/16 at head:0"},
		{env: torchrun + kubeflow, want: "torchrun 9/16 at head:0"},
		{env: ray + srun, want: "torch-variables 9/16 at head:0"},
		{env: torch + kubeflow, want: "kubeflow 1/2 at job-node-0-0.job:0"},
		{env: "RANK=0 WORLD_SIZE=2 " + srun, want: "srun 1/2 at gpu07:0"},
		{env: "WORLD_SIZE=16 " + srun, want: "srun 1/2 at gpu07:0"},
		{env: "RANK=0 WORLD_SIZE=1 " + torchrun + srun, want: "srun 1/2 at gpu07:0"},

		// The user completes or replaces what the launcher says.
		{env: srun, flags: Request{Rendezvous: "[::1]:80"}, want: "srun 1/2 at ::1:80"},
		{env: mpirun, flags: Request{Rendezvous: "a:80"}, want: "openmpi 3/4 at a:80"},
		{env: byHand + torchrun, flags: Request{Process: "0"}, want: "manual 0/3 at n1:7000"},
		{
			env:   "JOB_COMPLETION_INDEX=3",
			flags: Request{Rendezvous: "a:80", Processes: "4"},
			want:  "indexed-job 3/4 at a:80",
		},
		{env: torchrun + byHand, flags: Request{Alone: "true"}, want: "torchrun 0/1"},
		{env: srun + "NCCLBENCH_ALONE=1", want: "srun 0/1"},
		{env: srun + "NCCLBENCH_ALONE=0", want: "srun 1/2 at gpu07:0"},
		{
			env:   srun + "NCCLBENCH_ALONE=1",
			flags: Request{Alone: "false"},
			want:  "srun 1/2 at gpu07:0",
		},
	} {
		l, err := Resolve(c.flags, environment(c.env))
		if err != nil || describe(l) != c.want {
			t.Errorf("%s %+v: got %q and %v, want %q", c.env, c.flags, describe(l), err, c.want)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	for _, c := range []struct {
		env   string
		flags Request
		want  string
	}{
		{env: "WORLD_SIZE=4", want: `WORLD_SIZE=4 .* which process this is.*--process N.*--alone`},
		{env: "RANK=3", want: `RANK=3 .* how many processes.*NCCLBENCH_ALONE`},
		{env: "RANK=0 WORLD_SIZE=4", want: `MASTER_ADDR is not set.*--rendezvous.*--alone`},
		{env: "RANK=16 " + torch, want: `RANK=16 is not a whole number from 0 to 15`},
		{env: "WORLD_SIZE=many " + torch, want: `WORLD_SIZE=many is not a whole number`},
		{env: "PET_NNODES=1:4 " + kubeflow, want: `PET_NNODES=1:4 is not a whole number`},
		{env: "JOB_COMPLETION_INDEX=0", want: `JOB_COMPLETION_INDEX=0 .*--processes N.*--alone`},
		{env: "JOB_COMPLETION_INDEX=3 RANK=0 WORLD_SIZE=1", want: `JOB_COMPLETION_INDEX=3 says`},
		{env: "SLURM_STEP_NODELIST=gpu[1 " + srun, want: `gpu\[1 is not a list of hosts`},
		{env: "NCCLBENCH_ALONE=maybe", want: `NCCLBENCH_ALONE=maybe is not 1 or 0`},
		{env: byHand + "NCCLBENCH_ALONE=1", want: `but NCCLBENCH_RENDEZVOUS asks to join`},
		{env: torchrun, flags: Request{Processes: "1"}, want: `contradicts WORLD_SIZE=16`},
		{env: torchrun, flags: Request{NeedsMPI: true}, want: `needs an MPI launcher`},
		{env: mpirun, flags: Request{Alone: "true", NeedsMPI: true}, want: `MPI would join`},
		{flags: Request{Rendezvous: "a:80"}, want: `--rendezvous=a:80 .*--processes N`},
		{flags: Request{Process: "0", Processes: "2"}, want: `--rendezvous HOST:PORT`},
		{env: byHand, flags: Request{Rendezvous: "a"}, want: `write it like node1:29000`},
		{env: byHand, flags: Request{Rendezvous: ":80"}, want: `write it like`},
		{env: byHand, flags: Request{Rendezvous: "a:0"}, want: `write it like`},
	} {
		_, err := Resolve(c.flags, environment(c.env))
		want := regexp.MustCompile("(?s)" + c.want)
		if exit.CodeOf(err) != exit.Usage || !want.MatchString(err.Error()) {
			t.Errorf("%s %+v: got %v, want %s", c.env, c.flags, err, c.want)
		}
	}
}

func TestJobIDsTellJobsApart(t *testing.T) {
	jobID := func(env string) string {
		l, err := Resolve(Request{}, environment(env))
		if err != nil {
			t.Fatal(err)
		}
		return l.Rendezvous.JobID
	}
	for _, c := range []struct {
		env, change string
		isSameJob   bool
	}{
		{env: torchrun, change: "RANK=0 MASTER_ADDR=localhost ", isSameJob: true},
		{env: torchrun, change: "MASTER_PORT=29501 "},
		{env: torchrun, change: "TORCHELASTIC_RUN_ID=7 "},
		{env: srun, change: "SLURM_PROCID=0 ", isSameJob: true},
		{env: srun, change: "SLURM_STEP_ID=1 "},
		{env: srun, change: "SLURM_JOB_ID=56 "},
		{env: kubeflow, change: "PET_MASTER_ADDR=other-node-0-0.other "},
	} {
		if (jobID(c.env) == jobID(c.change+c.env)) != c.isSameJob {
			t.Errorf("%s with %s: want the same job to be %v", c.env, c.change, c.isSameJob)
		}
	}
}

func TestExpandNodeList(t *testing.T) {
	for list, want := range map[string]string{
		"login":                "login",
		"gpu[08-10,3],cpu-a,b": "gpu08 gpu09 gpu10 gpu3 cpu-a b",
		"n[9-10]-ib":           "n9-ib n10-ib",
		"r[1-2]n[1,4]":         "r1n1 r1n4 r2n1 r2n4",
		"":                     "",
		"n[2-1]":               "",
		"n[a]":                 "",
		"n[1":                  "",
	} {
		got, err := expandNodeList(list)
		if !slices.Equal(got, strings.Fields(want)) || (err != nil) != (want == "") {
			t.Errorf("%q: got %v and %v, want %q", list, got, err, want)
		}
	}
}

func TestFirstPod(t *testing.T) {
	const domain = ".bench.team.svc.cluster.local"
	const hostsFile = "127.0.0.1\tlocalhost\n10.1.2.3\tset-w-0-12" + domain + "\tset-w-0-12\n"
	for _, hostname := range []string{"set-w-0-12", "set-w-0-12" + domain} {
		if got, err := firstPod(hostname, "12", hostsFile); got != "set-w-0-0"+domain {
			t.Errorf("%s: got %q and %v", hostname, got, err)
		}
	}
	if got, err := firstPod("set-w-0-12", "12", "10.1.2.3\tset-w-0-12\n"); err == nil {
		t.Errorf("with no subdomain, got %q", got)
	}
	if got, err := firstPod("gpu-node", "12", hostsFile); err == nil {
		t.Errorf("with the node's own name, got %q", got)
	}
}

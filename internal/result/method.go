package result

// Statistic says how a row's time comes from its batches.
type Statistic string

// The statistics.
const (
	Median Statistic = "median" // of batches whose length and number adapt
	Mean   Statistic = "mean"   // over one batch of a fixed length, as in nccl-tests
)

// NCCLTestsIterations is the length of nccl-tests' one batch, unless -n sets it.
const NCCLTestsIterations = 20

// Blocking is the value of -z.
type Blocking int

// The blocking modes.
const (
	NonBlocking    Blocking = iota
	WaitAndBarrier          // after each operation
	WaitOnly                // after each operation
	UntimedBarrier          // a wait after each iteration, then a barrier that is not timed
)

// Registration is the value of -R.
type Registration int

// The ways to register buffers with NCCL.
const (
	Unregistered Registration = iota
	Local
	Symmetric
)

// Method is how a launch measured. The letters are the flags that set each field.
type Method struct {
	Statistic Statistic `json:"statistic"`
	// Across is empty for a log of nccl-tests, which does not print its -a.
	Across     Across `json:"across_ranks,omitempty"`
	Iterations int    `json:"iterations,omitempty"` // -n; 0 adapts
	// Precision is the uncertainty, as a fraction, at which sampling stops.
	Precision float64 `json:"precision,omitempty"`
	// MaxSeconds is one row's budget for sampling.
	MaxSeconds float64 `json:"max_time_s,omitempty"`
	Warmups    int     `json:"warmups"` // -w
	Checks     int     `json:"checks"`  // -c
	// CheckEveryBatch is set in health checks and soaks. A sweep checks one timed batch of each row.
	CheckEveryBatch bool `json:"check_every_batch,omitempty"`
	Aggregate       int  `json:"aggregate"` // -m
	Cycles          int  `json:"cycles"`    // -N; 0 is endless

	MinBytes   int64 `json:"min_bytes"`             // -b
	MaxBytes   int64 `json:"max_bytes"`             // -e
	StepBytes  int64 `json:"step_bytes,omitempty"`  // -i
	StepFactor int64 `json:"step_factor,omitempty"` // -f

	Threads       int          `json:"threads"`                  // -t
	GPUsPerThread int          `json:"gpus_per_thread"`          // -g
	Blocking      Blocking     `json:"blocking,omitempty"`       // -z
	GraphLaunches int          `json:"graph_launches,omitempty"` // -G
	CPUTime       bool         `json:"cpu_time,omitempty"`       // -C
	Registration  Registration `json:"registration,omitempty"`   // -R
	Unalign       int64        `json:"unalign,omitempty"`        // -u
	NullStream    bool         `json:"null_stream,omitempty"`    // -y
	CTAPolicy     *int         `json:"cta_policy,omitempty"`     // -x
	ParallelInit  bool         `json:"parallel_init,omitempty"`  // -p
	Tail          bool         `json:"tail,omitempty"`           // -I
	TailSkip      int          `json:"tail_skip,omitempty"`      // -K
	Timestamps    bool         `json:"timestamps,omitempty"`     // -S
	Explain       bool         `json:"explain,omitempty"`
	Split         string       `json:"split,omitempty"`
	// RankSummary lists what each rank of an alltoallv sends and receives.
	RankSummary bool `json:"rank_summary,omitempty"`

	// MinBusBW is the floor for each series' largest size, from --min-busbw.
	MinBusBW float64 `json:"min_busbw_gb_s,omitempty"`
	// MinMeanBusBW is NCCL_TESTS_MIN_BW, of which the mean over all rows must reach 0.9.
	MinMeanBusBW float64 `json:"min_mean_busbw_gb_s,omitempty"`
}

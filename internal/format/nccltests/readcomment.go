package nccltests

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"ncclbench/internal/result"
)

var (
	bannerLine = regexp.MustCompile(`^(nccl-tests|ncclbench) version (\S+)(?:.* nccl-library=(\d+))?`)
	rankLine   = regexp.MustCompile(`^Rank +(\d{1,9})(?: +Group +(-?\d{1,9}))?(?: +Pid +(\d{1,9}))? +(?:on(?: +(\S+))?|uses) +device +(\d{1,9}) +\[([^\]]*)\] *(.*)`)
	parameter  = regexp.MustCompile(`(warmup iters|agg iters|\w+):? +(\d+)(?:\((\w+)\))?`)
)

// readComment reads a line that is not a row, given without its "#", and
// reports whether it is one of the peer's.
func (r *logReader) readComment(text string) (known bool, err error) {
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	_, value, _ := strings.Cut(text, ":")
	value = strings.TrimSpace(value)
	switch {
	case bannerLine.MatchString(text):
		r.readBanner(bannerLine.FindStringSubmatch(text))
	case starts("Collective test starting:"):
		r.reach(atProgram)
		r.run.program = value
	case starts("Collective test concluded:"):
		r.run.program = cmp.Or(r.run.program, value)
	case starts("nThread "):
		r.reach(atParameters)
		r.readParameters(text)
	case starts("Each time is the median"): // from a TextWriter
		r.run.Method.Statistic = result.Median
	case starts("Blocking Enabled"):
		r.run.Method.Blocking = readBlocking(value)
	case starts("Parallel Init Enabled"):
		r.run.Method.ParallelInit = true
	case starts("Reducing maxBytes"):
		r.run.Notes = []string{"nccl-tests lowered the largest size to fit in memory"}
	case starts("NCCL version "):
		version, _, _ := strings.Cut(strings.TrimPrefix(text, "NCCL version "), "+")
		r.run.Libraries.NCCL.Version = cmp.Or(r.run.Libraries.NCCL.Version, version)
	case starts("Rank ") && strings.Contains(text, " device "):
		return true, r.readRank(text)
	case starts("Out of bounds values"), starts("Avg bus bandwidth"):
		return true, r.readFooter(starts("Out"), value)
	default:
		return r.readHeader(text), nil
	}
	return true, nil
}

func (r *logReader) readBanner(match []string) {
	r.reach(atBanner)
	code, _ := strconv.Atoi(match[3]) // absent in some versions
	r.run.Tool, r.run.Version, r.run.Libraries.NCCL.Version = match[1], match[2], readVersionCode(code)
}

func (r *logReader) readParameters(text string) {
	m := &r.run.Method
	counts := map[string]*int{
		"nThread": &m.Threads, "nGpus": &m.GPUsPerThread, "warmup iters": &m.Warmups, "iters": &m.Iterations,
		"agg iters": &m.Aggregate, "validation": &m.Checks, "graph": &m.GraphLaunches,
	}
	sizes := map[string]*int64{
		"minBytes": &m.MinBytes, "maxBytes": &m.MaxBytes, "stepfactor": &m.StepFactor, "stepbytes": &m.StepBytes, "unalign": &m.Unalign,
	}
	for _, match := range parameter.FindAllStringSubmatch(text, -1) {
		value, _ := strconv.ParseInt(match[2], 10, 64) // digits, which at worst saturate
		if name := match[1] + match[3]; counts[name] != nil {
			*counts[name] = int(value)
		} else if sizes[name] != nil {
			*sizes[name] = value
		}
	}
}

func readBlocking(description string) result.Blocking {
	switch {
	case strings.Contains(description, "no barrier"):
		return result.WaitOnly
	case strings.Contains(description, "outer iteration"):
		return result.UntimedBarrier
	}
	return result.WaitAndBarrier
}

func (r *logReader) readRank(text string) error {
	match := rankLine.FindStringSubmatch(text)
	if match == nil {
		if r.stage < atParameters || r.stage > atRanks {
			return nil // another program's
		}
		return fmt.Errorf("line %d: damaged Rank line: %.120q", r.line, text)
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(match[i]) // zero where the field is absent
		return n
	}
	if number(1) == 0 && len(r.run.Ranks) > 0 {
		r.nextRun()
	}
	r.reach(atRanks)
	r.records++
	shortName, _, _ := strings.Cut(match[4], ".")
	r.hosts[match[4]], r.hosts[shortName] = true, true
	r.run.Ranks = append(r.run.Ranks, result.Rank{
		Rank: number(1), Group: number(2), PID: number(3), Host: match[4],
		GPU: &result.GPU{Index: number(5), PCI: match[6], Name: match[7]},
	})
	return nil
}

// readHeader reads any of the three lines above a table.
func (r *logReader) readHeader(text string) bool {
	switch {
	case strings.HasPrefix(text, "in-place"), strings.HasPrefix(text, "out-of-place"):
		r.inPlaceOnly = strings.HasPrefix(text, "in-place")
		return true
	case strings.HasPrefix(text, "(B)") && r.columns != usualColumns:
		r.columns.microsPer = 1
		if strings.Contains(text, "(ms)") {
			r.columns.microsPer = 1000
		}
		return true
	case !strings.Contains(text, "busbw"):
		return false
	}
	layout := readColumns(strings.Fields(text))
	if layout == nil {
		return false
	}
	if r.inPlaceOnly {
		layout.first = result.InPlace
	}
	r.reach(atTable)
	r.columns = layout
	r.run.Method.CPUTime = layout.values[0] == "cputime"
	r.run.Method.Tail = strings.Contains(text, "i_min")
	r.run.Method.Timestamps = strings.Contains(text, "timestamp")
	return true
}

func (r *logReader) readFooter(isCheck bool, value string) error {
	if r.open != nil {
		return r.open
	}
	if r.stage == 0 {
		return nil // a summary quoted without its run
	}
	r.stage, r.run.finished = atFooter, true
	failed := strings.Contains(value, "FAILED")
	if isCheck {
		r.run.wrongData = r.run.wrongData || failed || strings.IndexAny(value, "123456789") == 0
	} else {
		r.run.belowFloor = r.run.belowFloor || failed
	}
	return nil
}

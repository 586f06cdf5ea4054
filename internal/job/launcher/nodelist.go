package launcher

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var errNodeList = errors.New("is not a list of hosts")

// nodeListEntry matches up to the next comma that is outside brackets.
var nodeListEntry = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\]?)+`)

// expandNodeList returns the hosts of one of Slurm's lists, such as "gpu[08-10,12],r[1-2]n[1-4]".
func expandNodeList(list string) (hosts []string, err error) {
	for _, entry := range nodeListEntry.FindAllString(list, -1) {
		hosts, err = appendHosts(hosts, entry)
		if err != nil {
			return nil, err
		}
	}
	if len(hosts) == 0 {
		return nil, errNodeList
	}
	return hosts, nil
}

// appendHosts expands the brackets of one entry, from left to right.
func appendHosts(hosts []string, entry string) ([]string, error) {
	prefix, rest, hasBrackets := strings.Cut(entry, "[")
	if !hasBrackets {
		return append(hosts, entry), nil
	}
	ranges, suffix, isClosed := strings.Cut(rest, "]")
	if !isClosed {
		return nil, errNodeList
	}
	for numbers := range strings.SplitSeq(ranges, ",") {
		firstText, lastText, isRange := strings.Cut(numbers, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.Atoi(firstText)
		last, lastErr := strconv.Atoi(lastText)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, errNodeList
		}
		for number := first; number <= last; number++ {
			// The first number of a range shows how many digits each number is padded to.
			expanded := fmt.Sprintf("%s%0*d%s", prefix, len(firstText), number, suffix)
			var err error
			hosts, err = appendHosts(hosts, expanded)
			if err != nil || len(hosts) > maxProcesses {
				return nil, errNodeList
			}
		}
	}
	return hosts, nil
}

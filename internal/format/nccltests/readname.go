package nccltests

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ncclbench/internal/collective"
)

var nameWords = regexp.MustCompile(`[a-z]+|[0-9]+`)

// CollectiveIn returns the collective that a file's name mentions, as in
// nccl_all_reduce-8.log, or nil if it mentions none or several.
func CollectiveIn(path string) *collective.Collective {
	words := nameWords.FindAllString(strings.ToLower(filepath.Base(path)), -1)
	words = slices.DeleteFunc(words, func(word string) bool { return word == "v" }) // alltoall_v2 is no alltoallv
	var found *collective.Collective
	for len(words) > 0 {
		c, used := leadingCollective(words)
		if c != nil && found != nil && c != found {
			return nil
		}
		found, words = cmp.Or(c, found), words[used:]
	}
	return found
}

// leadingCollective prefers the longest name, so that reduce_scatter is not reduce.
func leadingCollective(words []string) (c *collective.Collective, used int) {
	for used = min(3, len(words)); used > 0; used-- {
		if c, err := collective.Parse(strings.Join(words[:used], "")); err == nil {
			return c, used
		}
	}
	return nil, 1
}

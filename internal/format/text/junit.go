package text

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"ncclbench/internal/verdict/compare"
)

type junitDocument struct {
	XMLName xml.Name `xml:"testsuites"`
	Suite   junitSuite
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out"`
}

type junitCase struct {
	Class   string      `xml:"classname,attr"`
	Name    string      `xml:"name,attr"`
	Failure *junitFault `xml:"failure"`
	Error   *junitFault `xml:"error"`
}

type junitFault struct {
	Type    compare.Verdict `xml:"type,attr"`
	Message string          `xml:"message,attr"`
}

// add adds a test case. An inconclusive verdict becomes an error rather than a skipped test,
// because CI systems show a skipped test as green.
func (s *junitSuite) add(class, name string, verdict compare.Verdict, message string) {
	test := junitCase{Class: class, Name: name}
	fault := &junitFault{Type: verdict, Message: message}
	switch verdict {
	case compare.Regression:
		test.Failure = fault
		s.Failures++
	case compare.Inconclusive:
		test.Error = fault
		s.Errors++
	}
	s.Cases = append(s.Cases, test)
	s.Tests++
}

func writeJUnit(w io.Writer, c *compare.Comparison) error {
	suite := junitSuite{Name: "ncclbench compare"}
	for i, problem := range c.Problems {
		suite.add("candidate", fmt.Sprint("problem ", i+1), problem.Verdict, problem.Message)
	}
	for _, finding := range c.Findings {
		suite.add(finding.Series.String(), finding.Subject(), finding.Verdict, finding.String())
	}
	lines := append([]string{c.Headline()}, c.Sides()...)
	for _, section := range ComparisonSections(c) {
		lines = append(lines, section.Title+":")
		lines = append(lines, section.Items...)
	}
	suite.Output = strings.Join(lines, "\n")
	text, err := xml.MarshalIndent(junitDocument{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

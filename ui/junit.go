package ui

import (
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Detail  string `xml:",chardata"`
}

// WriteJUnit writes a result as JUnit XML, with a test case for each case. One that did not meet its
// expectation has a failure, or an error if it was inconclusive. Replayed is as for WriteAccount.
func WriteJUnit(w io.Writer, s *scenarios.Scenario, result scenarios.Result, replayed bool) error {
	suite := junitSuite{Name: text.Printable(s.Name), Tests: len(result.Cases)}
	var wall time.Duration
	for i, run := range result.Cases {
		test := junitCase{Name: text.Printable(run.Name), Class: suite.Name, Time: seconds(run.Wall), Output: strings.Join(excerptLines(run.Timeline), "\n")}
		problem := &junitProblem{Message: Describe(s.Cases[i], run, replayed).Verdict, Type: string(run.Outcome), Detail: strings.Join(summary(run), "\n")}
		if run.Failure != nil {
			problem.Message, problem.Type = problem.Message+": "+failureLines(run.Failure)[0], string(run.Failure.Kind)
		}
		if run.Outcome == scenarios.Inconclusive {
			test.Error = problem
			suite.Errors++
		} else if !run.OK {
			test.Failure = problem
			suite.Failures++
		}
		suite.Cases, wall = append(suite.Cases, test), wall+run.Wall
	}
	suite.Time = seconds(wall)
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(document)+"\n")
	return err
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 3, 64) }

package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"
)

type table struct{ rows []row }

type row struct{ measure, figure, baseline, result, target, verdict string }

// goal is a bound on a result.
type goal struct {
	text string
	met  func(float64) bool
}

func atMost(bound float64, unit string) goal {
	return goal{fmt.Sprintf("≤ %g%s", bound, unit), func(v float64) bool { return v <= bound }}
}

func atLeast(bound float64, unit string) goal {
	return goal{fmt.Sprintf("≥ %g%s", bound, unit), func(v float64) bool { return v >= bound }}
}

// reported is the goal of a figure that has none.
var reported goal

// add judges value against the goal.
func (r *run) add(line row, value float64, g goal) {
	if g.met != nil {
		line.target, line.verdict = g.text, "yes"
		if !g.met(value) {
			line.verdict = "**no**"
		}
	}
	r.table.rows = append(r.table.rows, line)
	r.Logf("%s", line)
}

// addRatio judges a figure by its ratio to its baseline.
func (r *run) addRatio(measure, figure, baseline string, ratio float64, g goal) {
	r.add(row{measure: measure, figure: figure, baseline: baseline, result: fmt.Sprintf("%.2f×", ratio)}, ratio, g)
}

// addTimes is addRatio for two durations.
func (r *run) addTimes(measure string, figure time.Duration, baselineName string, baseline time.Duration, g goal) {
	r.addRatio(measure, ms(figure), baselineName+": "+ms(baseline), figure.Seconds()/baseline.Seconds(), g)
}

// addRates is addRatio for two rates a second.
func (r *run) addRates(measure string, figure float64, baselineName string, baseline float64, g goal) {
	r.addRatio(measure, grouped(int(figure))+"/s", baselineName+": "+grouped(int(baseline))+"/s", figure/baseline, g)
}

func (r row) String() string {
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |", r.measure, r.figure, r.baseline, r.result, r.target, r.verdict)
}

func (t *table) print(w io.Writer, scale float64, took time.Duration) {
	fmt.Fprintf(w, "\n%d cores of %s, %s. The run took %s", runtime.NumCPU(), processor(), runtime.Version(), took.Round(time.Second))
	if scale != 1 {
		fmt.Fprintf(w, ", at %g of the full size", scale)
	}
	fmt.Fprintf(w, ".\n\n%s\n|---|---|---|---|---|---|\n", row{"Measure", "Threadkeep", "Baseline", "Ratio", "Target", "Met"})
	for _, r := range t.rows {
		fmt.Fprintln(w, r)
	}
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // absent except on Linux
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return runtime.GOARCH
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func ms(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.2f ms", milliseconds(d))
	}
	return fmt.Sprintf("%.1f ms", milliseconds(d))
}

const megabyte = 1e6

func mb(bytes float64) string { return fmt.Sprintf("%.0f MB", bytes/megabyte) }

// grouped writes 1000 as 1,000.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

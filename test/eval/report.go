package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
)

// printFigures writes a Markdown table by set and category.
func printFigures(out io.Writer, outcomes []outcome) {
	const layout = "| %-16s | %-26s | %9v | %8v | %9v | %6v | %5v | %6v |\n"
	fmt.Fprintf(out, layout, "Set", "Category", "Questions", "recall@5", "recall@10", "hit@10", "MRR", "p50 ms")
	fmt.Fprintln(out, strings.Repeat("|---", 8)+"|")
	row := func(set, category string, outcomes []outcome) {
		f := summarise(outcomes)
		fmt.Fprintf(out, layout, set, category, f.questions, share(f.recall5), share(f.recall10), share(f.hit10), share(f.mrr),
			fmt.Sprintf("%.1f", f.median.Seconds()*1000))
	}
	for set, ofSet := range groupBy(outcomes, setOf) {
		row(set, "all", ofSet)
		for category, ofCategory := range groupBy(ofSet, func(o outcome) string { return cmp.Or(o.Category, "none") }) {
			row("", category, ofCategory)
		}
	}
}

// printAblation writes one row of recall@10 by set, after the table's head if asked.
func printAblation(out io.Writer, label string, outcomes []outcome, withHead bool) {
	head, rule, row := "| recall@10          |", "|---|", fmt.Sprintf("| %-18s |", label)
	for set, ofSet := range groupBy(outcomes, setOf) {
		head, rule = head+" "+set+" |", rule+"---|"
		row += fmt.Sprintf(" %*s |", len(set), share(summarise(ofSet).recall10))
	}
	if withHead {
		fmt.Fprintf(out, "\n%s\n%s\n", head, rule)
	}
	fmt.Fprintln(out, row)
}

// printBlocks writes a Markdown table of what the memory block holds.
func printBlocks(out io.Writer, figures map[string]*blockFigures) {
	const layout = "| %-18s | %9v | %8v | %13v | %14v | %17v |\n"
	fmt.Fprintf(out, "\n"+layout, "Memory block", "Questions", "Evidence", "With no floor", "Empty: foreign", "Empty: impersonal")
	fmt.Fprintln(out, strings.Repeat("|---", 6)+"|")
	mean := func(sum, count float64) string {
		if count == 0 {
			return ""
		}
		return share(sum / count)
	}
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		f := figures[name]
		fmt.Fprintf(out, layout, name, f.questions, mean(f.held, f.questions), mean(f.heldWithoutFloor, f.questions),
			mean(f.quietOnForeign, f.foreign), mean(f.quietOnImpersonal, f.impersonal))
	}
}

// writeMisses keeps the questions whose evidence was not all found, for reading.
func writeMisses(path string, outcomes []outcome) error {
	var lines []byte
	for _, o := range outcomes {
		if o.recall(hitsJudged) < 1 {
			line, err := json.Marshal(o)
			if err != nil {
				return err
			}
			lines = append(append(lines, line...), '\n')
		}
	}
	return os.WriteFile(path, lines, 0o600)
}

func setOf(o outcome) string { return o.Set }

func share(x float64) string { return fmt.Sprintf("%.3f", x) }

// groupBy yields the groups in the order of their keys.
func groupBy(outcomes []outcome, key func(outcome) string) iter.Seq2[string, []outcome] {
	groups := map[string][]outcome{}
	for _, o := range outcomes {
		groups[key(o)] = append(groups[key(o)], o)
	}
	return func(yield func(string, []outcome) bool) {
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			if !yield(name, groups[name]) {
				return
			}
		}
	}
}

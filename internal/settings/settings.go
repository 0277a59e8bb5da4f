// Package settings reads typed settings from the environment and reports
// everything that is wrong with them at once.
package settings

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
)

// Environment holds variables by name. An empty value counts as not set.
type Environment map[string]string

// FromProcess returns the process's own environment.
func FromProcess() Environment { return env.ToMap(os.Environ()) }

// Problems is every reason why a process cannot start with its settings.
type Problems []string //nolint:errname // It is a list first, and an error only when not empty.

func (p Problems) Error() string {
	return "the settings need attention:\n  - " + strings.Join(p, "\n  - ")
}

// Err returns the problems as an error, or nil if there are none.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

// Load fills T from its `env` tags. If T has a method Problems() []string, its
// findings are added. The error is of type [Problems].
func Load[T any](environment Environment) (T, error) {
	value, problems := load[T](environment)
	return value, problems.Err()
}

func load[T any](environment Environment) (T, Problems) {
	set := map[string]string{}
	for name, value := range environment {
		if value != "" {
			set[name] = value
		}
	}
	var value T
	var problems Problems
	var faulty []string
	if failures, ok := errors.AsType[env.AggregateError](env.ParseWithOptions(&value, env.Options{Environment: set})); ok {
		for _, failure := range failures.Errors {
			name, problem := explain(reflect.TypeFor[T](), failure)
			faulty = append(faulty, name)
			problems = append(problems, name+" "+problem)
		}
	}
	if checked, ok := any(&value).(interface{ Problems() []string }); ok {
		for _, problem := range checked.Problems() {
			// A variable that could not be read is zero, and saying so again would mislead.
			if name, _, _ := strings.Cut(problem, " "); !slices.Contains(faulty, name) {
				problems = append(problems, problem)
			}
		}
	}
	return value, problems
}

// explain words a parser's failure in terms of the variable, not the Go field.
func explain(settings reflect.Type, failure error) (name, problem string) {
	if missing, ok := errors.AsType[env.VarIsNotSetError](failure); ok {
		return missing.Key, "is required"
	}
	if empty, ok := errors.AsType[env.EmptyVarError](failure); ok {
		return empty.Key, "is required"
	}
	if unreadable, ok := errors.AsType[env.ParseError](failure); ok {
		return variableOf(settings, unreadable.Name), fmt.Sprintf("is not a valid %s: %v", unreadable.Type, unreadable.Err)
	}
	return settings.Name(), failure.Error()
}

func variableOf(settings reflect.Type, fieldName string) string {
	for field := range settings.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("env"), ",")
		if name != "" && field.Name == fieldName {
			return name
		}
		if name == "" && field.Type.Kind() == reflect.Struct {
			if nested := variableOf(field.Type, fieldName); nested != "" {
				return nested
			}
		}
	}
	return ""
}

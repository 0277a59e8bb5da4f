package settings

import (
	"cmp"
	"errors"
	"slices"

	"github.com/caarlos0/env/v11"
	"go.uber.org/fx"
)

// Variable is one environment variable that a module reads.
type Variable struct {
	Name     string
	Default  string
	Required bool
}

// Report says which variables an application reads and what is wrong with them.
type Report struct {
	Variables []Variable
	Problems  Problems
}

// Provide makes T available to the enclosing fx module alone, so that two
// modules may each ask for the same settings. The graph must hold an [Environment].
func Provide[T any]() fx.Option {
	return fx.Options(
		fx.Provide(Load[T], fx.Private),
		fx.Provide(fx.Annotate(report[T], fx.ResultTags(`group:"settings"`))),
	)
}

func report[T any](environment Environment) (Report, error) {
	value, problems := load[T](environment)
	fields, err := env.GetFieldParams(&value)
	variables := make([]Variable, len(fields))
	for i, field := range fields {
		variables[i] = Variable{Name: field.Key, Default: field.DefaultValue, Required: field.Required || field.NotEmpty}
	}
	return Report{Variables: variables, Problems: problems}, err
}

var errInspected = errors.New("settings inspected")

// Inspect reports on the settings of a whole application without building it.
// The application must supply its [Environment].
func Inspect(application fx.Option) (Report, error) {
	var all Report
	gather := func(reports []Report) error {
		for _, one := range reports {
			all.Variables = append(all.Variables, one.Variables...)
			all.Problems = append(all.Problems, one.Problems...)
		}
		// fx runs the first module's Invoke first, and an error stops it there.
		return errInspected
	}
	err := fx.New(
		fx.NopLogger,
		fx.Module("settings", fx.Invoke(fx.Annotate(gather, fx.ParamTags(`group:"settings"`)))),
		application,
	).Err()
	if !errors.Is(err, errInspected) {
		return Report{}, err
	}

	slices.SortFunc(all.Variables, func(a, b Variable) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(all.Problems)
	return Report{
		Variables: slices.CompactFunc(all.Variables, func(a, b Variable) bool { return a.Name == b.Name }),
		Problems:  slices.Compact(all.Problems),
	}, nil
}

package honchotest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// search puts messages that contain the query first, and then orders by meaning.
func (s *Server) search(in request) (int, any) {
	if in.Limit < 1 || in.Limit > maxBatch {
		return refusal(http.StatusUnprocessableEntity, "Invalid limit")
	}
	found, closeness := []*message{}, map[*message]float32{}
	for _, m := range in.workspace.messages {
		matched, err := matches(in.Filters, map[string]any{"session_id": m.Session, "peer_id": m.Peer, "created_at": m.CreatedAt, "metadata": m.Metadata})
		if err != nil {
			return refusal(http.StatusUnprocessableEntity, err.Error())
		}
		contains, embedded := holds(m.Content, in.Query), m.vector != nil
		if !matched || !contains && !embedded {
			continue
		}
		found = append(found, m)
		if contains {
			closeness[m]++
		}
		for i, x := range m.vector {
			closeness[m] += x * in.vector[i]
		}
	}
	slices.SortStableFunc(found, func(a, b *message) int { return cmp.Compare(closeness[b], closeness[a]) })
	return http.StatusOK, found[:min(len(found), in.Limit)]
}

// holds looks for the query as one substring. Only a query without punctuation also matches by all of its words.
func holds(content, query string) bool {
	words := lexicon.Terms(content)
	return strings.Contains(strings.ToLower(content), strings.ToLower(query)) ||
		!strings.ContainsAny(query, "~`!@#$%^&*()_+=[]{};':\"\\|,.<>/?-") && len(words) > 0 &&
			!slices.ContainsFunc(lexicon.Terms(query), func(term string) bool { return !slices.Contains(words, term) })
}

var errBadFilter = errors.New("invalid filter")

// matches evaluates a filter on a record's fields.
func matches(filter, fields map[string]any) (bool, error) {
	all := true
	for key, condition := range filter {
		var holds bool
		var err error
		switch value, known := fields[key]; {
		case key == "AND" || key == "OR" || key == "NOT":
			holds, err = combine(key, condition, fields)
		case !known:
			err = fmt.Errorf("%w: no field %s", errBadFilter, key)
		case key == "metadata":
			holds, err = matchesMetadata(condition, value)
		default:
			holds, err = satisfies(value, condition)
		}
		if err != nil {
			return false, err
		}
		all = all && holds
	}
	return all, nil
}

func combine(operator string, operands any, fields map[string]any) (bool, error) {
	filters, ok := operands.([]any)
	if !ok {
		return false, errBadFilter
	}
	held := 0
	for _, operand := range filters {
		filter, _ := operand.(map[string]any)
		holds, err := matches(filter, fields)
		if err != nil {
			return false, err
		}
		if holds {
			held++
		}
	}
	return map[string]bool{"AND": held == len(filters), "OR": held > 0, "NOT": held == 0}[operator], nil
}

func matchesMetadata(conditions, metadata any) (bool, error) {
	wanted, _ := conditions.(map[string]any)
	stored, _ := metadata.(map[string]any)
	for key, condition := range wanted {
		if holds, err := satisfies(stored[key], condition); err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func satisfies(value, condition any) (bool, error) {
	operators, ok := condition.(map[string]any)
	if !ok {
		return value == condition, nil
	}
	for operator, operand := range operators {
		options, _ := operand.([]any)
		order := compare(value, operand)
		holds, known := map[string]bool{
			"in": slices.Contains(options, value), "ne": order != 0, "gt": order > 0, "gte": order >= 0, "lt": order < 0, "lte": order <= 0,
		}[operator]
		if !known {
			return false, fmt.Errorf("%w: no operator %s", errBadFilter, operator)
		}
		if !holds {
			return false, nil
		}
	}
	return true, nil
}

func compare(value, operand any) int {
	switch value := value.(type) {
	case time.Time:
		other, _ := time.Parse(time.RFC3339Nano, fmt.Sprint(operand))
		return value.Compare(other)
	case float64:
		other, _ := operand.(float64)
		return cmp.Compare(value, other)
	default:
		return cmp.Compare(fmt.Sprint(value), fmt.Sprint(operand))
	}
}

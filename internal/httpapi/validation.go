package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"fmt"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
)

// maxFieldProblems keeps the reply small when 500 messages share one mistake.
const maxFieldProblems = 20

var (
	// ErrTooLarge is the reply to a body over [MaxBodyBytes].
	ErrTooLarge = apperr.New(apperr.TooLarge, "BODY_TOO_LARGE", "The request body is larger than the limit of 16 MiB.")

	errMalformed = apperr.New(apperr.Malformed, "MALFORMED_REQUEST", "The request could not be read.")
	errMediaType = apperr.New(http.StatusUnsupportedMediaType, "UNSUPPORTED_MEDIA_TYPE", "Send the header Content-Type: application/json.")
	errTooSlow   = apperr.New(http.StatusRequestTimeout, "REQUEST_TIMEOUT", "The request body took too long to arrive.")
)

// huma can only be configured through its package variables.
func init() {
	huma.DefaultArrayNullable = false
	// Otherwise "UserID" would pass as "userId".
	huma.ValidateStrictCasing = true
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		return refusal(context.Background(), status, message, causes)
	}
	huma.NewErrorWithContext = func(ctx huma.Context, status int, message string, causes ...error) huma.StatusError {
		return refusal(ctx.Context(), status, message, causes)
	}
}

// refusal rewords a request that huma turned down before it reached a handler.
func refusal(ctx context.Context, status int, message string, causes []error) *Problem {
	switch status {
	case http.StatusRequestEntityTooLarge:
		return problemFor(ctx, ErrTooLarge)
	case http.StatusUnsupportedMediaType:
		return problemFor(ctx, errMediaType)
	case http.StatusRequestTimeout:
		return problemFor(ctx, errTooSlow)
	case http.StatusUnprocessableEntity:
		return invalidFields(ctx, causes)
	}
	for _, cause := range causes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok && detail.Location == "body" {
			message = "the body is not valid JSON: " + detail.Message
			break
		}
	}
	return problemFor(ctx, errMalformed.Saying("The request could not be read: %s.", message))
}

func invalidFields(ctx context.Context, causes []error) *Problem {
	var fields []FieldProblem
	var messages []string
	for _, cause := range causes[:min(len(causes), maxFieldProblems)] {
		field := fieldProblem(cause)
		fields = append(fields, field)
		messages = append(messages, field.Message)
	}
	problem := problemFor(ctx, apperr.New(apperr.Invalid, apperr.CodeValidation, strings.Join(messages, "; ")))
	problem.Errors = fields
	return problem
}

// fieldProblem leaves out the value that huma attaches, which may be a whole message.
func fieldProblem(cause error) FieldProblem {
	if ours, ok := errors.AsType[*apperr.Error](cause); ok {
		return FieldProblem{Field: ours.Field, Message: ours.Message}
	}
	detail, ok := errors.AsType[*huma.ErrorDetail](cause)
	if !ok {
		return FieldProblem{Field: "body", Message: cause.Error()}
	}
	// The location starts with "body", "query" or "path".
	_, field, _ := strings.Cut(detail.Location, ".")
	if rest, missing := strings.CutPrefix(detail.Message, "expected required property "); missing {
		field = strings.TrimPrefix(field+"."+strings.TrimSuffix(rest, " to be present"), ".")
		return FieldProblem{Field: field, Message: field + " is required"}
	}
	field = cmp.Or(field, "body")
	if detail.Message == "unexpected property" {
		return FieldProblem{Field: field, Message: field + " is not a known field"}
	}
	for start, sentence := range limitSentences {
		if bound, ok := strings.CutPrefix(detail.Message, start); ok {
			return FieldProblem{Field: field, Message: field + " " + strings.Replace(fmt.Sprintf(sentence, bound), "have at least 1 characters", "not be empty", 1)}
		}
	}
	return FieldProblem{Field: field, Message: field + ": " + detail.Message}
}

// limitSentences puts huma's words for a limit into a sentence that a person can be shown.
var limitSentences = map[string]string{
	"expected length >= ": "must have at least %s characters", "expected length <= ": "must have at most %s characters",
	"expected array length >= ": "must hold %s or more items", "expected array length <= ": "must hold at most %s items",
	"expected number >= ": "must be at least %s", "expected number <= ": "must be at most %s",
}

// checkQuery cleans the query's text as a body's is cleaned. It refuses what huma
// would silently take as omitted, since an omitted filter means "any".
func checkQuery(ctx huma.Context, next func(huma.Context)) {
	request := humaecho.Unwrap(ctx).Request()
	if request.URL.RawQuery != "" {
		cleaned, err := cleanQuery(request.URL.RawQuery, ctx.Operation().Parameters)
		if err != nil {
			WriteError(humaecho.Unwrap(ctx).Response(), request, err)
			return
		}
		request.URL.RawQuery = cleaned
	}
	next(ctx)
}

func cleanQuery(raw string, parameters []*huma.Param) (string, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return "", errMalformed.Saying("The query string could not be read: %v.", err)
	}
	for _, parameter := range parameters {
		needsText := parameter.In == "query" && parameter.Schema != nil && parameter.Schema.MinLength != nil
		if needsText && slices.Contains(query[parameter.Name], "") {
			return "", apperr.Field(parameter.Name, "must not be empty")
		}
	}
	for _, values := range query {
		for i, value := range values {
			values[i] = cleantext.String(value)
		}
	}
	return query.Encode(), nil
}

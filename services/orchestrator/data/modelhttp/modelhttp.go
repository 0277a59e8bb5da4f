// Package modelhttp holds what the model gateways share: their HTTP client, and
// the reading of a provider's errors.
package modelhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// idleConnections lets a burst of turns reuse connections; Go's default is two.
	idleConnections = 64
	// maxErrorBytes is as much of an error's body as is worth keeping.
	maxErrorBytes = 4 << 10
)

// overflowWording is how providers say that a prompt is too long. Few give the error a code of its own.
var overflowWording = regexp.MustCompile(`(?i)(prompt|input) (is )?too long|context[ _](length|size|window|limit)|` +
	`(input|prompt) token count.{0,40} exceeds|maximum prompt length|reduce the length of the messages|` +
	`exceeded model token limit|range of input length|prompt exceeds max length|max_new_tokens. must be`)

// noQuotaWording marks the errors that no wait will mend, though their status is that of a rate limit.
var noQuotaWording = regexp.MustCompile(`insufficient_quota|credit_balance_exhausted|billing_(error|hard_limit_reached|not_active)|` +
	`(spend|usage)_limit_(exceeded|reached)|usage_not_included|exceeded_current_quota_error`)

// permanentCode matches the type or code of an error in a stream that a retry would only meet again.
var permanentCode = regexp.MustCompile(`"(?:type|code)"\s*:\s*"?(invalid_\w+|\w*policy\w*|content_filter|data_residency_mismatch|` +
	`model_not_found|(?:authentication|permission|not_found)_error|BadRequestError|40[0-4]|422)\b`)

// passingCode outranks permanentCode, since some errors have a general type beside their own code.
var passingCode = regexp.MustCompile(`"(?:type|code)"\s*:\s*"(rate_limit|server_|overloaded|slow_down)`)

// noToolsWording is how Ollama, vLLM and llama.cpp refuse tools for a model that
// is not set up for them.
var noToolsWording = regexp.MustCompile(`does not support tools|--enable-auto-tool-choice|Unsupported param: tools|tools param requires --jinja`)

// ErrCut is a stream that ended without a finish reason.
var ErrCut = &domain.ModelError{Fault: domain.FaultTransient, Reason: "the stream ended without a finish reason"}

// NewClient returns a client with no overall timeout, since a healthy stream
// may run for minutes. The domain ends those that go silent.
func NewClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 10 * time.Second,
	}}
}

// ReadRefusals is SDK middleware that turns an error response into a
// [domain.ModelError]. OpenAI's SDK loses the status and Retry-After of a body
// that is not in OpenAI's shape, such as a proxy's page.
func ReadRefusals(request *http.Request, next Next) (*http.Response, error) {
	response, err := next(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status says enough.
	return nil, refusal(response, string(body))
}

func refusal(response *http.Response, body string) *domain.ModelError {
	status := response.StatusCode
	failure := &domain.ModelError{
		Fault:      domain.FaultRejected,
		Status:     status,
		Reason:     fmt.Sprintf("HTTP %d", status),
		Detail:     body,
		RetryAfter: retryAfter(response.Header),
	}
	switch {
	case noQuotaWording.MatchString(body):
		failure.Reason += ", no quota is left"
	case noToolsWording.MatchString(body):
		failure.Fault, failure.Reason = domain.FaultNoTools, failure.Reason+", the model takes no tools"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		failure.Reason += ", check the API key"
	case status == http.StatusNotFound:
		failure.Reason += ", check the model's name and the base URL"
	case status == http.StatusRequestEntityTooLarge, status != http.StatusTooManyRequests && overflowWording.MatchString(body):
		failure.Fault = domain.FaultOverflow
	case response.Header.Get("X-Should-Retry") == "false":
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		status >= http.StatusInternalServerError:
		failure.Fault = domain.FaultTransient
	}
	return failure
}

// InStream classifies an error that the provider reported after a 200.
func InStream(detail string) *domain.ModelError {
	failure := &domain.ModelError{Fault: domain.FaultTransient, Reason: "the stream reported an error", Detail: detail}
	switch {
	case noQuotaWording.MatchString(detail):
		failure.Fault, failure.Reason = domain.FaultRejected, "no quota is left"
	case overflowWording.MatchString(detail):
		failure.Fault = domain.FaultOverflow
	case noToolsWording.MatchString(detail):
		failure.Fault, failure.Reason = domain.FaultNoTools, "the model takes no tools"
	case permanentCode.MatchString(detail) && !passingCode.MatchString(detail):
		failure.Fault, failure.Reason = domain.FaultRejected, "the stream reported an invalid or forbidden request"
	}
	return failure
}

// Broken classifies any other failure to get or read a stream, and passes a refusal on.
func Broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refused, ok := errors.AsType[*domain.ModelError](err); ok {
		return refused
	}
	failure := &domain.ModelError{Fault: domain.FaultTransient, Reason: "the stream broke or could not be read", Detail: err.Error()}
	if network, ok := errors.AsType[*url.Error](err); ok {
		// The URL is left out, since it may hold a password.
		failure.Reason = network.Err.Error()
	}
	return failure
}

func retryAfter(header http.Header) time.Duration {
	// The bound keeps an absurd value from overflowing into a short wait.
	const day = 24 * time.Hour
	scaled := func(count float64, unit time.Duration) time.Duration {
		return time.Duration(min(count*float64(unit), float64(day)))
	}
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return scaled(ms, time.Millisecond)
	}
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return scaled(seconds, time.Second)
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// PlainMessage is a message that holds nothing but text, in a form that all the APIs share.
type PlainMessage[Content any] struct {
	Role    string  `json:"role"`
	Content Content `json:"content"`
	Phase   string  `json:"phase,omitempty"`
}

// TakeMessages empties a request's list of messages, and returns them for the SDK's WithJSONSet. The SDKs take
// milliseconds to encode a long history, so each message for which plain returns a value is replaced by that.
func TakeMessages[M any](list *[]M, plain func(M) any) []any {
	messages := make([]any, len(*list))
	for i, message := range *list {
		if messages[i] = plain(message); messages[i] == nil {
			messages[i] = message
		}
	}
	*list = nil
	return messages
}

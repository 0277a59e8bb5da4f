package rpc

import "context"

// Calls is the methods of one service that other roles may call. Each is declared
// once, by [Query] or its like, which returns the function that makes the call.
type Calls[Service any] struct {
	handlers []func(*Server, Service)
}

// Serve has a server answer the calls with a service.
func (c *Calls[Service]) Serve(server *Server, service Service) {
	for _, register := range c.handlers {
		register(server, service)
	}
}

// Query declares a method that acts for a caller and returns a result.
func Query[Service, Caller, In, Out any](
	calls *Calls[Service], name string, method func(Service, context.Context, Caller, In) (Out, error),
) func(context.Context, *Client, Caller, In) (Out, error) {
	calls.handlers = append(calls.handlers, func(server *Server, service Service) {
		handle(server, name, func(ctx context.Context, caller Caller, in In) (Out, error) { return method(service, ctx, caller, in) })
	})
	return func(ctx context.Context, client *Client, caller Caller, in In) (Out, error) {
		return call[Out](ctx, client, name, caller, in)
	}
}

// Command is [Query] for a method that returns only an error.
func Command[Service, Caller, In any](
	calls *Calls[Service], name string, method func(Service, context.Context, Caller, In) error,
) func(context.Context, *Client, Caller, In) error {
	query := Query(calls, name, func(service Service, ctx context.Context, caller Caller, in In) (None, error) {
		return None{}, method(service, ctx, caller, in)
	})
	return func(ctx context.Context, client *Client, caller Caller, in In) error {
		_, err := query(ctx, client, caller, in)
		return err
	}
}

// SystemQuery is [Query] for a method that acts for no caller.
func SystemQuery[Service, In, Out any](
	calls *Calls[Service], name string, method func(Service, context.Context, In) (Out, error),
) func(context.Context, *Client, In) (Out, error) {
	query := Query(calls, name, func(service Service, ctx context.Context, _ None, in In) (Out, error) {
		return method(service, ctx, in)
	})
	return func(ctx context.Context, client *Client, in In) (Out, error) { return query(ctx, client, None{}, in) }
}

// SystemCommand is [Command] for a method that acts for no caller.
func SystemCommand[Service, In any](
	calls *Calls[Service], name string, method func(Service, context.Context, In) error,
) func(context.Context, *Client, In) error {
	command := Command(calls, name, func(service Service, ctx context.Context, _ None, in In) error {
		return method(service, ctx, in)
	})
	return func(ctx context.Context, client *Client, in In) error { return command(ctx, client, None{}, in) }
}

package cloud

import "context"

type operationKey struct{}

// WithOperation names the operation of the requests that are made with the context, for a cloud that limits each of its
// operations separately. Such a request pauses nothing by its status. A Throttled error with the same Operation pauses
// the requests of that operation, and no others.
func WithOperation(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, operationKey{}, name)
}

// OperationOf returns the name from WithOperation, or "".
func OperationOf(ctx context.Context) string {
	name, _ := ctx.Value(operationKey{}).(string)
	return name
}

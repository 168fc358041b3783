package hpcv1

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// RefusalError is a refusal with a typed reason that survives the trip over gRPC.
type RefusalError struct {
	Reason  Reason
	Message string
}

// Refuse returns a *RefusalError.
func Refuse(reason Reason, format string, args ...any) error {
	return &RefusalError{reason, fmt.Sprintf(format, args...)}
}

func (e *RefusalError) Error() string { return e.Message }

// GRPCStatus is how gRPC sends the error.
func (e *RefusalError) GRPCStatus() *status.Status {
	// WithDetails fails only for the code OK.
	detailed, _ := status.New(codes.FailedPrecondition, e.Message).WithDetails(&Refusal{Reason: e.Reason})
	return detailed
}

// Plain turns an error from a call into one that reads well, and into a *RefusalError if it was one.
func Plain(err error) error {
	received, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	for _, detail := range received.Details() {
		if refusal, ok := detail.(*Refusal); ok {
			return &RefusalError{refusal.GetReason(), received.Message()}
		}
	}
	return errors.New(received.Message())
}

// ReasonOf returns the reason of a refusal, or REASON_UNSPECIFIED for any other error.
func ReasonOf(err error) Reason {
	if refusal, ok := errors.AsType[*RefusalError](Plain(err)); ok {
		return refusal.Reason
	}
	return Reason_REASON_UNSPECIFIED
}

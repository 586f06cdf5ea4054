// Package exit holds the exit codes that scripts depend on, and an error type
// that carries one from where a fault is understood up to main.
package exit

import (
	"errors"
	"fmt"
	"syscall"
)

// Code is a process exit status.
type Code int

// The codes of the command-line contract.
const (
	OK           Code = 0
	BadVerdict   Code = 1 // wrong data, below a floor, a regression, a suspect node
	Usage        Code = 2 // bad flags or input file
	Machine      Code = 3 // the machine or a library failed
	Timeout      Code = 4
	Inconclusive Code = 5
)

const signalBase = 128

// Signal returns the code of a process stopped by sig, as shells report it.
func Signal(sig syscall.Signal) Code { return signalBase + Code(sig) }

// IsSignal reports whether the code stands for a signal.
func (c Code) IsSignal() bool { return c > signalBase }

// Error is a fault with its exit code. It can be sent between ranks as JSON.
// An empty Message means that the user has been told already.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message,omitempty"`
	// WrongData is set if the message starts with the wrong data that the run saw.
	WrongData bool `json:"wrong_data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error that ends the process with code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Usagef returns an Error for a bad flag or input file.
func Usagef(format string, args ...any) error { return Errorf(Usage, format, args...) }

// Silently returns an error that sets the exit code and prints nothing, or nil for OK.
func Silently(code Code) error {
	if code == OK {
		return nil
	}
	return &Error{Code: code}
}

// HasMessage is false for nil, and for an error that only sets the exit code.
func HasMessage(err error) bool { return err != nil && From(err).Message != "" }

// From returns err with its exit code, or nil for nil. An error that carries
// no code is a failure of the machine.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	flat := Error{Code: Machine}
	if coded, ok := errors.AsType[*Error](err); ok {
		flat = *coded
	}
	flat.Message = err.Error()
	return &flat
}

// LeadWithWrongData puts wrong data in front of whatever else ended a run, which may be nothing.
// Wrong data matters most, so it also decides the exit code. An empty description changes nothing.
func LeadWithWrongData(description string, ending error) error {
	if description == "" || ending != nil && From(ending).WrongData {
		return ending
	}
	if HasMessage(ending) {
		description += "\nThe run also ended with this: " + ending.Error()
	}
	return &Error{Code: BadVerdict, Message: description, WrongData: true}
}

// CodeOf returns the exit code for err.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	return From(err).Code
}

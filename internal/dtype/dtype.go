// Package dtype describes the element types and the reduction operations, with the names and in
// the order that nccl-tests uses.
//
// A Type has the same number as in NCCL, and so does every Op except MulSum. Names are accepted
// in their common spellings, such as "fp16" for half.
//
// Go has no 16-bit or 8-bit floating-point types, so the package handles all types in one way.
// An element's value is a float64, and its bits are the low bits of a uint64. Encode and Decode
// convert between the two. Append and Load write and read elements in little-endian memory.
package dtype

import (
	"fmt"
	"slices"
	"strings"
)

// Type is an element type. The values are those of ncclDataType_t.
type Type int

// The element types.
const (
	Int8 Type = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Half
	Float
	Double
	Bfloat16
	F8E4M3
	F8E5M2
)

type description struct {
	names  []string // the first is printed, the others are accepted too
	size   int64
	signed bool
	// fractionBits is the number of fraction bits that are stored. It is 0 for an integer type.
	fractionBits int
}

var types = [...]description{
	Int8: {
		names:  []string{"int8", "i8", "char"},
		size:   1,
		signed: true,
	},
	Uint8: {
		names: []string{"uint8", "u8", "byte"},
		size:  1,
	},
	Int32: {
		names:  []string{"int32", "i32", "int"},
		size:   4,
		signed: true,
	},
	Uint32: {
		names: []string{"uint32", "u32", "uint"},
		size:  4,
	},
	Int64: {
		names:  []string{"int64", "i64"},
		size:   8,
		signed: true,
	},
	Uint64: {
		names: []string{"uint64", "u64"},
		size:  8,
	},
	Half: {
		names:        []string{"half", "float16", "fp16", "f16"},
		size:         2,
		signed:       true,
		fractionBits: 10,
	},
	Float: {
		names:        []string{"float", "float32", "fp32", "f32"},
		size:         4,
		signed:       true,
		fractionBits: 23,
	},
	Double: {
		names:        []string{"double", "float64", "fp64", "f64"},
		size:         8,
		signed:       true,
		fractionBits: 52,
	},
	Bfloat16: {
		names:        []string{"bfloat16", "bf16"},
		size:         2,
		signed:       true,
		fractionBits: 7,
	},
	F8E4M3: {
		names:        []string{"f8e4m3", "fp8e4m3", "float8e4m3", "float8e4m3fn", "e4m3"},
		size:         1,
		signed:       true,
		fractionBits: 3,
	},
	F8E5M2: {
		names:        []string{"f8e5m2", "fp8e5m2", "float8e5m2", "e5m2"},
		size:         1,
		signed:       true,
		fractionBits: 2,
	},
}

// Types lists every element type.
var Types = []Type{
	Int8, Uint8, Int32, Uint32, Int64, Uint64,
	Half, Float, Double, Bfloat16, F8E4M3, F8E5M2,
}

// MaxSize is the size of the widest element, in bytes.
const MaxSize = 8

func (t Type) String() string { return types[t].names[0] }

// MarshalText writes the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Size returns the bytes in one element.
func (t Type) Size() int64 { return types[t].size }

// Signed reports whether the type has negative values.
func (t Type) Signed() bool { return types[t].signed }

// IsFloat reports whether the type is floating-point.
func (t Type) IsFloat() bool { return types[t].fractionBits > 0 }

// IsFP8 reports whether the type is one of the 8-bit floating-point types.
func (t Type) IsFP8() bool { return t.IsFloat() && t.Size() == 1 }

// ParseType reads a type's name in any of its common spellings.
func ParseType(text string) (Type, error) {
	return parse("type", text, Types, func(t Type) []string { return types[t].names })
}

// Op is a reduction. The values below MulSum are those of ncclRedOp_t.
type Op int

// The reductions. MulSum multiplies each rank's input by its MulSumScalar, then sums.
const (
	Sum Op = iota
	Prod
	Max
	Min
	Avg
	MulSum
)

var opNames = [...][]string{
	Sum:    {"sum", "add"},
	Prod:   {"prod", "product"},
	Max:    {"max", "maximum"},
	Min:    {"min", "minimum"},
	Avg:    {"avg", "average", "mean"},
	MulSum: {"mulsum", "premulsum"},
}

// Ops lists every reduction.
var Ops = []Op{Sum, Prod, Max, Min, Avg, MulSum}

func (o Op) String() string { return opNames[o][0] }

// MarshalText writes the reduction's name.
func (o Op) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// ParseOp reads a reduction's name.
func ParseOp(text string) (Op, error) {
	return parse("operation", text, Ops, func(o Op) []string { return opNames[o] })
}

// MulSumScalar returns the factor that MulSum applies to a rank's input.
func MulSumScalar(rank int) float64 { return float64(1 + rank%2) }

var separators = strings.NewReplacer("_", "", "-", "")

// NormalizeName converts a name to the form in which spellings are compared: lower case,
// with no underscores or hyphens.
func NormalizeName(name string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// parse finds the value that has text among its names. kind is the noun for the error message.
func parse[T any](kind, text string, all []T, names func(T) []string) (T, error) {
	var known []string
	for _, value := range all {
		if slices.Contains(names(value), NormalizeName(text)) {
			return value, nil
		}
		known = append(known, names(value)[0])
	}
	var none T
	return none, fmt.Errorf("unknown %s %q; choose from %s, or all",
		kind, text, strings.Join(known, ", "))
}

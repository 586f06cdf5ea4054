package dtype

import (
	"encoding/binary"
	"math"
	"strconv"
)

func (t Type) bits() int { return 8 * int(t.Size()) }

// bias is the offset of a floating-point type's stored exponent.
func (t Type) bias() int { return 1<<(t.bits()-types[t].mantissa-2) - 1 }

// MaxExponent returns the largest e for which the type holds 2^e. Unsigned types
// stop below their top bit, which some MPI libraries take for a sign.
func (t Type) MaxExponent() int {
	switch {
	case t == F8E4M3: // it has no infinity, so its top exponent holds numbers
		return t.bias() + 1
	case t.IsFloat():
		return t.bias()
	}
	return t.bits() - 2
}

// MinExponent returns the smallest e for which 2^e is a normal floating-point number.
func (t Type) MinExponent() int { return 1 - t.bias() }

// MaxExact returns a bound up to which the type, and a float64, hold every whole number.
func (t Type) MaxExact() int64 {
	if t.IsFloat() {
		return 1 << (types[t].mantissa + 1)
	}
	return 1<<min(t.bits()-1, 53) - 1
}

// Encode returns the bits of the element nearest to value, which must be in range.
func (t Type) Encode(value float64) uint64 {
	switch {
	case !t.IsFloat():
		return uint64(int64(value)) & (math.MaxUint64 >> (64 - t.bits()))
	case t == Float:
		return uint64(math.Float32bits(float32(value)))
	case t == Double || value == 0 && !math.Signbit(value):
		return math.Float64bits(value)
	}
	mantissa, sign := types[t].mantissa, math.Float64bits(value)>>63
	exponent := max(math.Ilogb(value), t.MinExponent())
	// The leading one of a normal number, and any carry from rounding, add into the exponent field.
	significand := uint64(math.RoundToEven(math.Ldexp(math.Abs(value), mantissa-exponent)))
	return sign<<(t.bits()-1) | (uint64(exponent-t.MinExponent())<<mantissa + significand)
}

// Decode returns the value of an element's bits.
func (t Type) Decode(bits uint64) float64 {
	unused := 64 - t.bits()
	switch {
	case !t.Signed():
		return float64(bits)
	case !t.IsFloat():
		return float64(int64(bits<<unused) >> unused)
	}
	mantissa := types[t].mantissa
	magnitude := bits << (unused + 1) >> (unused + 1)
	field, fraction := int(magnitude>>mantissa), magnitude&(1<<mantissa-1)
	var value float64
	switch special := field-t.bias() > t.MaxExponent(); {
	case special && fraction != 0, t == F8E4M3 && magnitude == 0x7f:
		return math.NaN()
	case special:
		value = math.Inf(1)
	case field == 0:
		value = math.Ldexp(float64(fraction), t.MinExponent()-mantissa)
	default:
		value = math.Ldexp(float64(fraction|1<<mantissa), field-t.bias()-mantissa)
	}
	if magnitude != bits {
		return -value
	}
	return value
}

// Append adds one element, in memory order, to buffer.
func (t Type) Append(buffer []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint64(buffer, t.Encode(value))[:len(buffer)+int(t.Size())]
}

// Load returns the bits of the element at the start of memory.
func (t Type) Load(memory []byte) uint64 {
	var padded [MaxSize]byte
	copy(padded[:], memory[:t.Size()])
	return binary.LittleEndian.Uint64(padded[:])
}

// Format writes an element's value and its bits, as in "3 (0x40400000)".
func (t Type) Format(bits uint64) string {
	var value string
	switch unused := 64 - t.bits(); {
	case t == Double:
		value = strconv.FormatFloat(t.Decode(bits), 'g', -1, 64)
	case t.IsFloat():
		value = strconv.FormatFloat(t.Decode(bits), 'g', -1, 32)
	case t.Signed():
		value = strconv.FormatInt(int64(bits<<unused)>>unused, 10)
	default:
		value = strconv.FormatUint(bits, 10)
	}
	return value + " (0x" + strconv.FormatUint(bits, 16) + ")"
}

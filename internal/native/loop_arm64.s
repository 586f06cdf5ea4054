#include "go_asm.h"
#include "textflag.h"

// A slice is its address and then its length.
#define LENGTH 8

// ARG loads argument i of the call at R11, shifted by R10 if bit i of R13 is set.
#define ARG(i, to) \
	SBFX $i, R13, $1, to;           \
	AND  R10, to;                   \
	MOVD (Call_args+8*i)(R11), R12; \
	ADD  R12, to

#define STACK_ARG(i) \
	ARG(i, R9); \
	MOVD R9, (8*(i-8))(RSP)

// resume follows the AAPCS64 convention, and runs on the thread's C stack. loop.go describes it.
TEXT resume<>(SB), NOSPLIT|NOFRAME, $0
	SUB  $48, RSP // four arguments and two saved registers
	STP  (R19, R30), 32(RSP)
	MOVD R0, R19

next:
	MOVD ZR, R0
	MOVD Loop_shift(R19), R1
	MOVD (Loop_shifts+LENGTH)(R19), R2
	CMP  R2, R1
	BGE  done
	MOVD Loop_shifts(R19), R10
	MOVD (R10)(R1<<3), R10

	MOVD Loop_call(R19), R3
	MOVD $Call__size, R4
	MUL  R3, R4
	MOVD Loop_calls(R19), R11
	ADD  R4, R11
	ADD  $1, R3
	MOVD (Loop_calls+LENGTH)(R19), R2
	CMP  R2, R3
	BLT  invoke
	MOVD ZR, R3
	ADD  $1, R1
	MOVD R1, Loop_shift(R19)

invoke:
	MOVD R3, Loop_call(R19)
	MOVD Call_buffers(R11), R13
	ARG(0, R0)
	ARG(1, R1)
	ARG(2, R2)
	ARG(3, R3)
	ARG(4, R4)
	ARG(5, R5)
	ARG(6, R6)
	ARG(7, R7)
	STACK_ARG(8)
	STACK_ARG(9)
	STACK_ARG(10)
	STACK_ARG(11)
	MOVD (Call_function+Func_address)(R11), R11
	CALL (R11)
	CBZW R0, next

done:
	LDP 32(RSP), (R19, R30)
	ADD $48, RSP
	RET

DATA ·resumeAddress(SB)/8, $resume<>(SB)
GLOBL ·resumeAddress(SB), RODATA|NOPTR, $8

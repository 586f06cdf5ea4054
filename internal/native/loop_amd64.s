#include "go_asm.h"
#include "textflag.h"

// A slice is its address and then its length.
#define LENGTH 8

// ARG loads argument i of the call at R11, shifted by R10 if it is a buffer.
#define ARG(i, to) \
	BTQ  $i, Call_buffers(R11); \
	SBBQ to, to;                \
	ANDQ R10, to;               \
	ADDQ (Call_args+8*i)(R11), to

#define STACK_ARG(i) \
	ARG(i, AX); \
	MOVQ AX, (8*(i-6))(SP)

// resume follows the System V convention, and runs on the thread's C stack. loop.go describes it.
TEXT resume<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX
	ADJSP $48 // six arguments, which leaves the stack aligned to 16
	MOVQ  DI, BX

next:
	XORL AX, AX
	MOVQ Loop_shift(BX), CX
	CMPQ CX, (Loop_shifts+LENGTH)(BX)
	JGE  done
	MOVQ Loop_shifts(BX), R10
	MOVQ (R10)(CX*8), R10

	MOVQ   Loop_call(BX), DX
	IMUL3Q $Call__size, DX, R11
	ADDQ   Loop_calls(BX), R11
	INCQ   DX
	CMPQ   DX, (Loop_calls+LENGTH)(BX)
	JLT    invoke
	XORL   DX, DX
	INCQ   Loop_shift(BX)

invoke:
	MOVQ DX, Loop_call(BX)
	ARG(0, DI)
	ARG(1, SI)
	ARG(2, DX)
	ARG(3, CX)
	ARG(4, R8)
	ARG(5, R9)
	STACK_ARG(6)
	STACK_ARG(7)
	STACK_ARG(8)
	STACK_ARG(9)
	STACK_ARG(10)
	STACK_ARG(11)
	MOVQ  (Call_function+Func_address)(R11), R11
	XORL  AX, AX // no floating-point arguments
	CALL  R11
	TESTL AX, AX
	JZ    next

done:
	ADJSP $-48
	POPQ  BX
	RET

DATA ·resumeAddress(SB)/8, $resume<>(SB)
GLOBL ·resumeAddress(SB), RODATA|NOPTR, $8

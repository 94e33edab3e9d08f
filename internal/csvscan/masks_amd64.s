//go:build !noasm

#include "textflag.h"

// STORE writes the top bits of the bytes of Y6 and Y7 as one mask.
#define STORE(offset) \
	VPMOVMSKB Y6, AX; \
	VPMOVMSKB Y7, BX; \
	SHLQ      $32, BX; \
	ORQ       BX, AX; \
	MOVQ      AX, offset(DI)

#define BROADCAST(x, y) \
	VMOVD        AX, x; \
	VPBROADCASTB x, y

// func findMasksAVX2(out *masks, text *byte, blocks int, quote, delimiter byte)
TEXT ·findMasksAVX2(SB), NOSPLIT, $0-26
	MOVQ    out+0(FP), DI
	MOVQ    text+8(FP), SI
	MOVQ    blocks+16(FP), CX
	MOVBLZX quote+24(FP), AX
	BROADCAST(X0, Y0)
	MOVBLZX delimiter+25(FP), AX
	BROADCAST(X1, Y1)
	MOVL    $10, AX
	BROADCAST(X2, Y2)
	MOVL    $13, AX
	BROADCAST(X3, Y3)

block:
	VMOVDQU  (SI), Y4
	VMOVDQU  32(SI), Y5
	VPCMPEQB Y4, Y0, Y6
	VPCMPEQB Y5, Y0, Y7
	STORE(0)
	VPCMPEQB Y4, Y1, Y6
	VPCMPEQB Y5, Y1, Y7
	STORE(8)
	VPCMPEQB Y4, Y2, Y6
	VPCMPEQB Y5, Y2, Y7
	VPCMPEQB Y4, Y3, Y4
	VPCMPEQB Y5, Y3, Y5
	VPOR     Y4, Y6, Y6
	VPOR     Y5, Y7, Y7
	STORE(16)
	ADDQ     $64, SI
	ADDQ     $24, DI
	DECQ     CX
	JNZ      block
	VZEROUPPER
	RET

// EMIT writes the position of the lowest bit of AX, and clears it.
#define EMIT(offset) \
	TZCNTQ AX, BX; \
	BLSRQ  AX, AX; \
	ADDL   DX, BX; \
	MOVL   BX, offset(R9)

// Positions go out sixteen at a time, wanted or not, so that the branch is predictable.
//
// func flattenBMI(out *int32, blocks *masks, count int, base int32) int
TEXT ·flattenBMI(SB), NOSPLIT, $0-40
	MOVQ out+0(FP), DI
	MOVQ blocks+8(FP), SI
	MOVQ count+16(FP), CX
	MOVL base+24(FP), DX
	XORQ R8, R8

block:
	MOVQ    8(SI), AX
	ORQ     16(SI), AX
	LEAQ    (DI)(R8*4), R9
	POPCNTQ AX, BX
	ADDQ    BX, R8

sixteen:
	EMIT(0)
	EMIT(4)
	EMIT(8)
	EMIT(12)
	EMIT(16)
	EMIT(20)
	EMIT(24)
	EMIT(28)
	EMIT(32)
	EMIT(36)
	EMIT(40)
	EMIT(44)
	EMIT(48)
	EMIT(52)
	EMIT(56)
	EMIT(60)
	ADDQ  $64, R9
	TESTQ AX, AX
	JNZ   sixteen
	ADDL  $64, DX
	ADDQ  $24, SI
	DECQ  CX
	JNZ   block
	MOVQ  R8, ret+32(FP)
	RET

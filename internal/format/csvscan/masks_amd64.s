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
	PREFETCHT1 8192(SI) // the text is long out of the cache, and this overlaps its way back with other work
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

DATA places<>+0(SB)/8, $0x0706050403020100
DATA places<>+8(SB)/8, $0x0f0e0d0c0b0a0908
DATA places<>+16(SB)/8, $0x1716151413121110
DATA places<>+24(SB)/8, $0x1f1e1d1c1b1a1918
DATA places<>+32(SB)/8, $0x2726252423222120
DATA places<>+40(SB)/8, $0x2f2e2d2c2b2a2928
DATA places<>+48(SB)/8, $0x3736353433323130
DATA places<>+56(SB)/8, $0x3f3e3d3c3b3a3938
GLOBL places<>(SB), RODATA|NOPTR, $64

// func flattenVBMI2(out *int32, blocks *masks, count int, base int32) int
TEXT ·flattenVBMI2(SB), NOSPLIT, $0-40
	MOVQ         out+0(FP), DI
	MOVQ         blocks+8(FP), SI
	MOVQ         count+16(FP), CX
	MOVL         base+24(FP), DX
	VPBROADCASTD DX, Z3
	MOVL         $64, DX
	VPBROADCASTD DX, Z4
	VMOVDQU8     places<>(SB), Z0
	XORQ         R8, R8

block:
	MOVQ          8(SI), AX
	ORQ           16(SI), AX
	KMOVQ         AX, K1
	VPCOMPRESSB.Z Z0, K1, Z1
	LEAQ          (DI)(R8*4), R9
	POPCNTQ       AX, AX
	ADDQ          AX, R8

sixteen:
	VPMOVZXBD X1, Z2
	VPADDD    Z3, Z2, Z2
	VMOVDQU32 Z2, (R9)
	VALIGND   $4, Z1, Z1, Z1
	ADDQ      $64, R9
	SUBQ      $16, AX
	JG        sixteen
	VPADDD    Z4, Z3, Z3
	ADDQ      $24, SI
	DECQ      CX
	JNZ       block
	VZEROUPPER
	MOVQ      R8, ret+32(FP)
	RET

// PAIR fills every lane of y with the separators on both sides of one row's field.
#define PAIR(at, y) \
	MOVL         at(SI)(CX*8), AX; \
	CMPQ         AX, R9; \
	JHI          done; \
	VPBROADCASTQ (R8)(AX*4), y

// Four rows at a time. It stops before a row whose separators are out of bounds.
//
// func gatherAVX2(cells []values.Span, separators []int32, rows []Record, offset, emptyLen int32) int
TEXT ·gatherAVX2(SB), NOSPLIT, $0-88
	MOVQ cells_base+0(FP), DI
	MOVQ separators_base+24(FP), R8
	MOVQ separators_len+32(FP), R9
	MOVQ rows_base+48(FP), SI
	MOVQ rows_len+56(FP), DX
	SUBQ $2, R9
	ANDQ $-4, DX
	XORQ CX, CX

	// Y4 turns a separator and a distance into a start and a length, and Y5 is an empty length.
	MOVL         $1, AX
	SUBL         offset+72(FP), AX
	MOVQ         $0xffffffff00000000, BX
	ORQ          BX, AX
	VMOVQ        AX, X4
	VPBROADCASTQ X4, Y4
	MOVL         emptyLen+76(FP), AX
	SHLQ         $32, AX
	VMOVQ        AX, X5
	VPBROADCASTQ X5, Y5
	VPXOR        Y6, Y6, Y6
	JMP          more

four:
	PAIR(0, Y0)
	PAIR(8, Y1)
	PAIR(16, Y2)
	PAIR(24, Y3)
	VPBLENDD $0x0c, Y1, Y0, Y0
	VPBLENDD $0xc0, Y3, Y2, Y2
	VPBLENDD $0xf0, Y2, Y0, Y0
	VPSLLQ   $32, Y0, Y1
	VPSUBD   Y1, Y0, Y0
	VPADDD   Y4, Y0, Y0
	VPCMPEQD Y6, Y0, Y1
	VPAND    Y5, Y1, Y1
	VPOR     Y1, Y0, Y0
	VMOVDQU  Y0, (DI)(CX*8)
	ADDQ     $4, CX

more:
	CMPQ CX, DX
	JLT  four

done:
	VZEROUPPER
	MOVQ CX, ret+80(FP)
	RET

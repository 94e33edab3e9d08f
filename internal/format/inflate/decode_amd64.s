//go:build !noasm

#include "go_asm.h"
#include "textflag.h"

#define TABLES R8
#define IN SI
#define LAST_IN R9
#define OUT DI
#define LIMIT R10
#define FLOOR R11
#define BITS R12
// Only the lowest six bits of COUNT mean anything, so a whole entry can be subtracted from it.
#define COUNT R13
#define ENTRY AX
#define LENGTH BX
#define DISTANCE CX
#define FROM R14

// After REFILL all 64 BITS are the stream's, and COUNT has at least 56 of them. One turn
// of the loop takes at most 48, so the next entry can be looked up before the next REFILL.
#define REFILL \
	SHLXQ COUNT, (IN), DX \
	ORQ   DX, BITS \
	MOVL  COUNT, DX \
	NOTL  DX \
	ANDL  $56, DX \
	SHRL  $3, DX \
	ADDQ  DX, IN \
	ORL   $56, COUNT

#define LOOK_UP \
	MOVL BITS, DX \
	ANDL $((1<<const_symbolBits)-1), DX \
	MOVL tables_symbol(TABLES)(DX*4), ENTRY

#define CONSUME(bits) \
	SHRXQ bits, BITS, BITS \
	SUBL  bits, COUNT

// func decodeBMI(t *tables, in *byte, inBytes, bit int, text *byte, floor, end, limit int) (newBit, newEnd int, ok bool)
TEXT ·decodeBMI(SB), NOSPLIT, $0-81
	MOVQ t+0(FP), TABLES
	MOVQ in+8(FP), IN
	MOVQ inBytes+16(FP), LAST_IN
	LEAQ -8(IN)(LAST_IN*1), LAST_IN
	MOVQ text+32(FP), OUT
	MOVQ floor+40(FP), FLOOR
	ADDQ OUT, FLOOR
	MOVQ limit+56(FP), LIMIT
	ADDQ OUT, LIMIT
	ADDQ end+48(FP), OUT
	MOVB $1, ok+80(FP)

	MOVQ bit+24(FP), CX
	MOVQ CX, DX
	SHRQ $3, DX
	ADDQ DX, IN
	ANDL $7, CX
	XORL BITS, BITS
	XORL COUNT, COUNT
	REFILL
	CONSUME(CX)
	LOOK_UP
	PCALIGN $64

turn:
	CMPQ IN, LAST_IN
	JA   done
	CMPQ OUT, LIMIT
	JAE  done
	REFILL
	TESTB $const_rare, ENTRY
	JNZ   rareSymbol

usualSymbol:
	CONSUME(ENTRY)
	RORXL $8, ENTRY, LENGTH
	MOVW  LENGTH, (OUT)
	MOVL  ENTRY, DX
	SHRL  $24, DX
	ADDQ  DX, OUT
	TESTB $const_match, ENTRY
	JNZ   foundLength
	LOOK_UP
	JMP   turn

foundLength:
	MOVBLZX BH, LENGTH

findDistance:
	MOVBLZX BITS, DX // distanceBits is 8
	MOVL    tables_distance(TABLES)(DX*4), DISTANCE
	TESTL   $(const_distanceLink|const_noDistance), DISTANCE
	JNZ     rareDistance

usualDistance:
	BZHIQ   DISTANCE, BITS, R15
	CONSUME(DISTANCE)
	LOOK_UP
	MOVBLZX CH, DX
	SHRXQ   DX, R15, R15
	SHRL    $16, DISTANCE
	ADDQ    R15, DISTANCE
	MOVQ    OUT, FROM
	SUBQ    DISTANCE, FROM
	CMPQ    FROM, FLOOR
	JLT     corrupt
	MOVQ    OUT, DX
	LEAQ    const_leastMatch(OUT)(LENGTH*1), OUT
	CMPL    DISTANCE, $16
	JB      near

wide:
	MOVOU (FROM), X0
	MOVOU X0, (DX)
	MOVOU 16(FROM), X0
	MOVOU X0, 16(DX)
	ADDQ  $32, DX
	CMPQ  DX, OUT
	JAE   turn
	ADDQ  $32, FROM
	JMP   wide

near:
	// Each copy doubles the text that repeats.
	MOVOU (FROM), X0
	MOVOU X0, (DX)
	ADDQ  DISTANCE, DX
	CMPQ  DX, OUT
	JAE   turn
	ADDL  DISTANCE, DISTANCE
	CMPL  DISTANCE, $16
	JB    near
	JMP   wide

rareSymbol:
	TESTB   $const_link, ENTRY
	JZ      rareLength
	MOVBLZX AH, CX
	RORXQ   $const_symbolBits, BITS, DX
	BZHIQ   CX, DX, DX
	SHRL    $16, ENTRY
	ADDL    ENTRY, DX
	MOVL    tables_symbol(TABLES)(DX*4), ENTRY
	TESTB   $const_rare, ENTRY
	JZ      usualSymbol

rareLength:
	CMPL    ENTRY, $const_endOfBlock
	JAE     done
	CONSUME(ENTRY)
	MOVBLZX AH, CX
	BZHIQ   CX, BITS, LENGTH
	CONSUME(CX)
	SHRL    $16, ENTRY
	ADDL    ENTRY, LENGTH
	JMP     findDistance

rareDistance:
	TESTL $const_noDistance, DISTANCE
	JNZ   corrupt
	RORXQ $const_distanceBits, BITS, DX
	BZHIQ DISTANCE, DX, DX
	SHRL  $16, DISTANCE
	ADDL  DISTANCE, DX
	MOVL  tables_distance(TABLES)(DX*4), DISTANCE
	TESTL $const_noDistance, DISTANCE
	JZ    usualDistance

corrupt:
	MOVB $0, ok+80(FP)

done:
	SUBQ in+8(FP), IN
	SHLQ $3, IN
	ANDL $63, COUNT
	SUBQ COUNT, IN
	MOVQ IN, newBit+64(FP)
	SUBQ text+32(FP), OUT
	MOVQ OUT, newEnd+72(FP)
	RET

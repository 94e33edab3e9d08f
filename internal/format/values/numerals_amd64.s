//go:build !noasm

#include "go_asm.h"
#include "textflag.h"

// The 32 bytes at lastBytes+n have their last n set.
DATA lastBytes<>+32(SB)/8, $-1
DATA lastBytes<>+40(SB)/8, $-1
DATA lastBytes<>+48(SB)/8, $-1
DATA lastBytes<>+56(SB)/8, $-1
GLOBL lastBytes<>(SB), RODATA|NOPTR, $64

#define BROADCAST(value, x, y) \
	MOVL         $value, AX; \
	VMOVD        AX, x; \
	VPBROADCASTD x, y

// A number is loaded with its last digit in the last byte. What stands before its point comes from
// a second load, one byte earlier. Then neighbours are joined, until four sums of eight digits are left.
//
// func scanAVX2(d *numerals, out []uint64, buf []byte, cells []Span) int
TEXT ·scanAVX2(SB), NOSPLIT, $0-88
	MOVQ d+0(FP), R8
	MOVQ out_base+8(FP), DI
	MOVQ buf_base+32(FP), SI
	MOVQ cells_base+56(FP), R9
	LEAQ lastBytes<>(SB), R10
	BROADCAST(0x30303030, X8, Y8)
	BROADCAST(0x76767676, X9, Y9)
	BROADCAST(0x010a010a, X10, Y10)
	BROADCAST(0x00010064, X11, Y11)
	BROADCAST(0x00012710, X12, Y12)
	XORL CX, CX

cell:
	CMPQ CX, cells_len+64(FP)
	JGE  done
	MOVL (R9)(CX*8), AX   // start
	MOVL 4(R9)(CX*8), BX  // length
	LEAQ (AX)(BX*1), R11  // end
	LEAL -1(BX), DX
	CMPL DX, $30
	JA   done
	CMPQ R11, $const_lookBack
	JB   done
	CMPQ R11, buf_len+40(FP)
	JA   done
	ADDQ SI, R11

	XORL  R12, R12
	CMPB  (SI)(AX*1), $'-'
	SETEQ R12
	SUBL  R12, BX
	ADDQ  R12, AX

	VPXOR     -32(R11), Y8, Y0
	VPAND     (R10)(BX*1), Y0, Y0
	VPADDUSB  Y9, Y0, Y1
	VPMOVMSKB Y1, DX // what is no digit
	XORL      R13, R13 // places
	MOVL      BX, R14 // digits before the point
	TESTL     DX, DX
	JZ        join

	BLSRL  DX, R13
	JNZ    done
	TZCNTL DX, DX
	CMPB   -32(R11)(DX*1), $'.'
	JNE    done
	MOVL   $31, R13
	SUBL   DX, R13
	JZ     done
	DECL   BX
	MOVL   BX, R14
	SUBL   R13, R14
	VPXOR     -33(R11), Y8, Y1
	VPAND     (R10)(BX*1), Y1, Y1
	VMOVDQU   (R10)(R13*1), Y2
	VPBLENDVB Y2, Y0, Y1, Y0

join:
	// One digit may be a zero, and more may not start with it.
	DECL    R14
	JS      done
	MOVBLZX (SI)(AX*1), AX
	XORL    $'0', AX
	MOVL    $0, AX
	CMOVLNE AX, R14
	TESTL   R14, R14
	JNZ     done

	VPMADDUBSW   Y10, Y0, Y0
	VPMADDWD     Y11, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSDW    X1, X0, X0
	VPMADDWD     X12, X0, X0
	VMOVQ        X0, AX
	VPEXTRQ      $1, X0, BX
	RORXQ        $32, AX, AX
	CMPQ         AX, $1000
	JAE          done
	IMULQ        $100000000, AX
	MOVL         BX, DX
	ADDQ         DX, AX
	IMULQ        $100000000, AX
	SHRQ         $32, BX
	ADDQ         BX, AX
	MOVQ         AX, (DI)(CX*8)
	SHLL         $7, R12 // minusForm
	ORL          R12, R13
	MOVB         R13, (R8)(CX*1)
	INCQ         CX
	JMP          cell

done:
	VZEROUPPER
	MOVQ CX, ret+80(FP)
	RET

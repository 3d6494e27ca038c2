// RUN: split-file %s %t

//--- public.mlir
// RUN: tosac %t/public.mlir --emit tosa | FileCheck %t/public.mlir --implicit-check-not=func.func
// CHECK: func.func @f
// CHECK: func.func @g
// RUN: tosac %t/public.mlir --entry h,f,h --emit tosa | FileCheck %t/public.mlir --check-prefix=NAMED --implicit-check-not=func.func
// NAMED: func.func @h
// NAMED: func.func @f
// RUN: exits 2 tosac %t/public.mlir --dim 0:0=1 | FileCheck %t/public.mlir --check-prefix=DIM
// DIM: error: --dim and --specialize are for a single entry; choose among @f, @g with --entry
func.func @f() { return }
func.func @g() { return }
func.func private @h() { return }

//--- marked.mlir
// RUN: tosac %t/marked.mlir --emit tosa | FileCheck %t/marked.mlir --implicit-check-not=func.func
// CHECK: func.func @main
// CHECK: func.func @g
func.func @main() attributes {tosac.entry} { return }
func.func @f() { return }
func.func @g() attributes {tosac.entry} { return }

//--- clash.mlir
// RUN: exits 1 tosac %t/clash.mlir --target cuda | FileCheck %t/clash.mlir
// CHECK: error: unsupported: @a.b and another entry would both be tosac_a_b in C; rename one
func.func @a_b() { return }
func.func @a.b() { return }

// RUN: exits 2 tosac opt %s --pass-pipeline tosac-polish | FileCheck %s -DPASS=tosac-polish
// RUN: exits 2 tosac opt %s --pass-pipeline tosac-polish-pipeline | FileCheck %s -DPASS=tosac-polish-pipeline
// RUN: exits 2 tosac opt %s --pass-pipeline 'tosac-simplify{x=1}' | FileCheck %s '-DPASS=tosac-simplify{x=1}'
// RUN: exits 2 tosac opt %s --pass-pipeline 'func.func(tosac-simplify)' \
// RUN:   | FileCheck %s '-DPASS=func.func(tosac-simplify)'
// CHECK: error: no pass '[[PASS]]'; ours take no options and run on the whole module

// RUN: exits 2 tosac opt %s --pass-pipeline polish | FileCheck %s --check-prefix=UPSTREAM
// UPSTREAM: error: in pass 'polish': 'polish' does not refer to a registered pass

// RUN: exits 2 tosac opt %s --pass-pipeline 'cse{x=1}' | FileCheck %s --check-prefix=OPTION
// OPTION: error: in pass 'cse{x=1}': {{.+}}

// RUN: exits 2 tosac opt %s | FileCheck %s --check-prefix=NONE
// NONE: error:
// NONE: --pass-pipeline
func.func @main() { return }

// MLIR's parser recurses on brackets, and would overflow its stack.
// RUN: exits 1 tosac %s | FileCheck %s
// CHECK: limits-bracket-nesting.mlir:[[@LINE+1]]:208: error: over a limit: brackets are nested more than 200 deep
#map = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[

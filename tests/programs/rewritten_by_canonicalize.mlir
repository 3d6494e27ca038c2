// Each function lowers to something that upstream's canonicalize rewrites. All take a tensor<4x6xi32>.
!x = tensor<4x6xi32>
!d = tensor<?x?xi32>
!b = tensor<4x6xi1>

func.func @constants_move_right(%x: !x) -> (!b, !b, !b, !b) {
  %i = arith.constant dense<3> : !x
  %f = arith.constant dense<2.0> : tensor<4x6xf32>
  %y = arith.sitofp %x : !x to tensor<4x6xf32>
  %0 = tosa.greater %i, %x : (!x, !x) -> !b
  %1 = tosa.greater_equal %i, %x : (!x, !x) -> !b
  %2 = tosa.greater %f, %y : (tensor<4x6xf32>, tensor<4x6xf32>) -> !b
  %e = tosa.equal %x, %i : (!x, !x) -> !b
  %3 = tosa.logical_not %e : (!b) -> !b
  return %0, %1, %2, %3 : !b, !b, !b, !b
}

func.func @branches_become_selects(%x: !x) -> (!x, !x, !x) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %true = arith.constant true
  %first = tensor.extract %x[%c0, %c0] : !x
  %test = arith.cmpi slt, %first, %zero : i32
  %y = tosa.abs %x : (!x) -> !x
  %0 = scf.if %test -> !x {
    scf.yield %y : !x
  } else {
    scf.yield %x : !x
  }
  %1:2 = scf.if %test -> (!x, !x) {
    %sum = tosa.add %x, %y : (!x, !x) -> !x
    scf.yield %x, %sum : !x, !x
  } else {
    scf.yield %y, %y : !x, !x
  }
  return %0, %1#0, %1#1 : !x, !x, !x
}

func.func @loops_drop_values(%x: !x) -> !x {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %true = arith.constant true
  %0:4 = scf.while (%go = %true, %i = %zero, %same = %x, %sum = %x) : (i1, i32, !x, !x) -> (i1, i32, !x, !x) {
    scf.condition(%go) %go, %i, %same, %sum : i1, i32, !x, !x
  } do {
  ^bb0(%go: i1, %i: i32, %same: !x, %sum: !x):
    %next = arith.addi %i, %one : i32
    %more = arith.cmpi slt, %next, %three : i32
    %new = tosa.add %sum, %same : (!x, !x) -> !x
    scf.yield %more, %next, %same, %new : i1, i32, !x, !x
  }
  return %0#3 : !x
}

func.func @steps_of_reductions_fold(%x: !x) -> (tensor<4x1xi32>, tensor<4x1xi1>) {
  %zeros = arith.constant dense<0> : !x
  %trues = arith.constant dense<true> : !b
  %0 = tosa.reduce_sum %zeros {axis = 1 : i32} : (!x) -> tensor<4x1xi32>
  %1 = tosa.reduce_any %trues {axis = 1 : i32} : (!b) -> tensor<4x1xi1>
  return %0, %1 : tensor<4x1xi32>, tensor<4x1xi1>
}

func.func private @marked(%a: i1, %v: i32, %b: i1, %w: i32) -> (i1, i32) {
  %any = arith.ori %a, %b : i1
  %last = arith.select %b, %w, %v : i32
  return %any, %last : i1, i32
}

func.func private @range(%low: i32, %high: i32, %a: i32, %b: i32) -> (i32, i32) {
  %0 = arith.minsi %low, %a : i32
  %1 = arith.maxsi %high, %b : i32
  return %0, %1 : i32, i32
}

func.func @marked_regions(%x: !d) -> (!d, !d, tensor<?x2xi32>, tensor<?x2xi32>, !d, !d, tensor<?x1xi32>) {
  %no = arith.constant dense<false> : tensor<i1>
  %zero = arith.constant dense<0> : tensor<i32>
  %least = arith.constant dense<-2147483648> : tensor<i32>
  %most = arith.constant dense<2147483647> : tensor<i32>
  %marks = tosa.cast %x : (!d) -> tensor<?x?xi1>
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=1 combiner=add exclusive"} : (!d) -> !d
  %1:2 = tosa.custom %marks, %x, %no, %zero {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0", tosac.combiner = @marked} : (tensor<?x?xi1>, !d, tensor<i1>, tensor<i32>) -> (tensor<?x?xi1>, !d)
  %2:2 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=1 descending k=2"} : (!d) -> (tensor<?x2xi32>, tensor<?x2xi32>)
  %3 = tosa.custom %x, %x, %0 {domain_name = "tosac", operator_name = "update", implementation_attrs = "axis=0 combiner=add"} : (!d, !d, !d) -> !d
  %4 = tosa.custom %x, %x, %0 {domain_name = "tosac", operator_name = "update", implementation_attrs = "axis=1"} : (!d, !d, !d) -> !d
  %5:2 = tosa.custom %x, %x, %most, %least {domain_name = "tosac", operator_name = "reduce", implementation_attrs = "axis=1", tosac.combiner = @range} : (!d, !d, tensor<i32>, tensor<i32>) -> (tensor<?x1xi32>, tensor<?x1xi32>)
  return %0, %1#1, %2#0, %2#1, %3, %4, %5#1 : !d, !d, tensor<?x2xi32>, tensor<?x2xi32>, !d, !d, tensor<?x1xi32>
}

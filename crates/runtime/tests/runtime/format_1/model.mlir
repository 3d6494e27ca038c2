// The source of the bundles beside it. They stand for what users have stored, so never make them anew.
// Each round halves x and adds the weights. The variable sums the weights of all earlier calls.
tosa.variable @total = dense<1.0> : tensor<1x20xf32>
func.func @main(%x: tensor<?x20xf32>, %rounds: tensor<i32>) -> (tensor<?x20xf32>, tensor<?x1xf32>) {
  %weights = "tosa.const"() <{values = dense<[[
    0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0, 18.0, 19.0
  ]]> : tensor<1x20xf32>}> : () -> tensor<1x20xf32>
  %half = "tosa.const"() <{values = dense<0.5> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zero = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %end:2 = tosa.while_loop (%i = %zero, %y = %x)
      : (tensor<i32>, tensor<?x20xf32>) -> (tensor<i32>, tensor<?x20xf32>) {
    %more = tosa.greater %rounds, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %y: tensor<?x20xf32>):
    %halved = tosa.mul %y, %half, %shift : (tensor<?x20xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<?x20xf32>
    %next = tosa.add %halved, %weights : (tensor<?x20xf32>, tensor<1x20xf32>) -> tensor<?x20xf32>
    %later = tosa.add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %later, %next : tensor<i32>, tensor<?x20xf32>
  }
  %old = tosa.variable_read @total : tensor<1x20xf32>
  %new = tosa.add %old, %weights : (tensor<1x20xf32>, tensor<1x20xf32>) -> tensor<1x20xf32>
  tosa.variable_write @total, %new : tensor<1x20xf32>
  %result = tosa.add %end#1, %old : (tensor<?x20xf32>, tensor<1x20xf32>) -> tensor<?x20xf32>
  %sums = tosa.reduce_sum %result {axis = 1 : i32} : (tensor<?x20xf32>) -> tensor<?x1xf32>
  return %result, %sums : tensor<?x20xf32>, tensor<?x1xf32>
}

// A classifier of one layer: softmax(relu(x * weights + bias)), for 2 samples of 4 features.
func.func @main(%x: tensor<1x2x4xf32>) -> tensor<1x2x3xf32> {
  %weights = "tosa.const"() <{values = dense<[[
    [ 0.5, -1.0,  0.25],
    [ 1.5,  0.5, -0.75],
    [-0.5,  1.0,  1.0 ],
    [ 0.0, -0.5,  2.0 ]
  ]]> : tensor<1x4x3xf32>}> : () -> tensor<1x4x3xf32>
  %bias = "tosa.const"() <{values = dense<[[[0.1, 0.2, -0.3]]]> : tensor<1x1x3xf32>}> : () -> tensor<1x1x3xf32>

  // TOSA asks for zero points and a shift, which only quantized models use.
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>

  %product = tosa.matmul %x, %weights, %zero, %zero
    : (tensor<1x2x4xf32>, tensor<1x4x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x3xf32>
  %biased = tosa.add %product, %bias : (tensor<1x2x3xf32>, tensor<1x1x3xf32>) -> tensor<1x2x3xf32>
  %relu = tosa.clamp %biased {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32}
    : (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>

  // Softmax along the last axis.
  %max = tosa.reduce_max %relu {axis = 2 : i32} : (tensor<1x2x3xf32>) -> tensor<1x2x1xf32>
  %shifted = tosa.sub %relu, %max : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
  %exp = tosa.exp %shifted : (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
  %sum = tosa.reduce_sum %exp {axis = 2 : i32} : (tensor<1x2x3xf32>) -> tensor<1x2x1xf32>
  %scale = tosa.reciprocal %sum : (tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
  %probabilities = tosa.mul %exp, %scale, %shift
    : (tensor<1x2x3xf32>, tensor<1x2x1xf32>, tensor<1xi8>) -> tensor<1x2x3xf32>
  return %probabilities : tensor<1x2x3xf32>
}

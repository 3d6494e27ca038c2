// As torch-mlir writes it. Narrowing it to f32 gives a note.
func.func @main(%x: tensor<2xf32>) -> tensor<1xf32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %half = "tosa.const"() <{values = dense<0.5> : tensor<1xf64>}> : () -> tensor<1xf64>
  %w = tosa.cast %x : (tensor<2xf32>) -> tensor<2xf64>
  %sum = tosa.reduce_sum %w {axis = 0 : i32} : (tensor<2xf64>) -> tensor<1xf64>
  %mean = tosa.mul %sum, %half, %shift : (tensor<1xf64>, tensor<1xf64>, tensor<1xi8>) -> tensor<1xf64>
  %off = tosa.sub %w, %mean : (tensor<2xf64>, tensor<1xf64>) -> tensor<2xf64>
  %square = tosa.mul %off, %off, %shift : (tensor<2xf64>, tensor<2xf64>, tensor<1xi8>) -> tensor<2xf64>
  %total = tosa.reduce_sum %square {axis = 0 : i32} : (tensor<2xf64>) -> tensor<1xf64>
  %variance = tosa.mul %total, %half, %shift : (tensor<1xf64>, tensor<1xf64>, tensor<1xi8>) -> tensor<1xf64>
  %y = tosa.cast %variance : (tensor<1xf64>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

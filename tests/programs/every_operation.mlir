// Every TOSA operation that compiles, each attribute with a value that is not its default.
// A blank line ends each program. The tests reprint these in other syntaxes, and mutate them.

func.func @functions(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = tosa.abs %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = tosa.ceil %0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = tosa.cos %1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = tosa.erf %2 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %4 = tosa.exp %3 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %5 = tosa.floor %4 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %6 = tosa.identity %5 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %6 : tensor<2x3xf32>
}

func.func @more_functions(%x: tensor<2x3xf16>, %y: tensor<2x3xf16>) -> tensor<2x3xf16> {
  %0 = tosa.log %x : (tensor<2x3xf16>) -> tensor<2x3xf16>
  %1 = tosa.reciprocal %0 : (tensor<2x3xf16>) -> tensor<2x3xf16>
  %2 = tosa.rsqrt %1 : (tensor<2x3xf16>) -> tensor<2x3xf16>
  %3 = tosa.sigmoid %2 : (tensor<2x3xf16>) -> tensor<2x3xf16>
  %4 = tosa.sin %3 : (tensor<2x3xf16>) -> tensor<2x3xf16>
  %5 = tosa.tanh %4 : (tensor<2x3xf16>) -> tensor<2x3xf16>
  return %5 : tensor<2x3xf16>
}

func.func @arithmetic(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.add %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = tosa.sub %0, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = tosa.pow %1, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = tosa.mul %2, %y, %shift : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<1xi8>) -> tensor<2x3xf32>
  %4 = tosa.negate %3, %zero, %zero : (tensor<2x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3xf32>
  return %4 : tensor<2x3xf32>
}

func.func @extremes(%x: tensor<5xf32>, %y: tensor<5xf32>) -> tensor<5xf32> {
  %0 = tosa.maximum %x, %y {nan_mode = IGNORE} : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
  %1 = tosa.minimum %0, %y {nan_mode = IGNORE} : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
  %2 = tosa.clamp %1 {min_val = 0xFF800000 : f32, max_val = 6.0 : f32, nan_mode = IGNORE} : (tensor<5xf32>) -> tensor<5xf32>
  return %2 : tensor<5xf32>
}

func.func @bits(%x: tensor<6xi32>, %y: tensor<6xi32>) -> tensor<6xi32> {
  %0 = tosa.bitwise_and %x, %y : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %1 = tosa.bitwise_or %0, %y : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %2 = tosa.bitwise_xor %1, %y : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %3 = tosa.bitwise_not %2 : (tensor<6xi32>) -> tensor<6xi32>
  %4 = tosa.clz %3 : (tensor<6xi32>) -> tensor<6xi32>
  return %4 : tensor<6xi32>
}

func.func @shifts(%x: tensor<6xi32>, %y: tensor<6xi32>) -> tensor<6xi32> {
  %0 = tosa.logical_left_shift %x, %y : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %1 = tosa.logical_right_shift %0, %y : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %2 = tosa.arithmetic_right_shift %1, %y {round = true} : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %3 = tosa.intdiv %2, %y : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %4 = tosa.clamp %3 {min_val = -3 : i32, max_val = 9 : i32} : (tensor<6xi32>) -> tensor<6xi32>
  return %4 : tensor<6xi32>
}

func.func @logic(%x: tensor<10xi1>, %y: tensor<10xi1>) -> tensor<10xi1> {
  %mask = "tosa.const"() <{values = dense<[true, false, true, true, false, false, true, false, false, true]> : tensor<10xi1>}> : () -> tensor<10xi1>
  %0 = tosa.logical_and %x, %mask : (tensor<10xi1>, tensor<10xi1>) -> tensor<10xi1>
  %1 = tosa.logical_or %0, %y : (tensor<10xi1>, tensor<10xi1>) -> tensor<10xi1>
  %2 = tosa.logical_xor %1, %y : (tensor<10xi1>, tensor<10xi1>) -> tensor<10xi1>
  %3 = tosa.logical_not %2 : (tensor<10xi1>) -> tensor<10xi1>
  return %3 : tensor<10xi1>
}

func.func @comparisons(%x: tensor<2x3xf32>, %y: tensor<1x3xf32>) -> (tensor<2x3xf32>, tensor<2x1xi1>, tensor<1x3xi1>) {
  %0 = tosa.equal %x, %y : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xi1>
  %1 = tosa.greater %x, %y : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xi1>
  %2 = tosa.greater_equal %x, %y : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xi1>
  %3 = tosa.select %0, %x, %y : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %4 = tosa.reduce_all %1 {axis = 1 : i32} : (tensor<2x3xi1>) -> tensor<2x1xi1>
  %5 = tosa.reduce_any %2 {axis = 0 : i32} : (tensor<2x3xi1>) -> tensor<1x3xi1>
  return %3, %4, %5 : tensor<2x3xf32>, tensor<2x1xi1>, tensor<1x3xi1>
}

func.func @reductions(%x: tensor<2x3x4xf32>) -> (tensor<2x1x1xf32>, tensor<1x3x1xf32>, tensor<2x3xi32>) {
  %0 = tosa.reduce_max %x {axis = 1 : i32, nan_mode = IGNORE} : (tensor<2x3x4xf32>) -> tensor<2x1x4xf32>
  %1 = tosa.reduce_min %0 {axis = 2 : i32, nan_mode = IGNORE} : (tensor<2x1x4xf32>) -> tensor<2x1x1xf32>
  %2 = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<2x3x4xf32>) -> tensor<1x3x4xf32>
  %3 = tosa.reduce_product %2 {axis = 2 : i32} : (tensor<1x3x4xf32>) -> tensor<1x3x1xf32>
  %4 = tosa.argmax %x {axis = 2 : i32, nan_mode = IGNORE} : (tensor<2x3x4xf32>) -> tensor<2x3xi32>
  return %1, %3, %4 : tensor<2x1x1xf32>, tensor<1x3x1xf32>, tensor<2x3xi32>
}

func.func @pools(%x: tensor<1x5x4x2xf32>) -> (tensor<1x3x4x2xf32>, tensor<1x3x4x2xf32>) {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.avg_pool2d %x, %zero, %zero {kernel = array<i64: 2, 3>, stride = array<i64: 2, 1>, pad = array<i64: 1, 0, 1, 1>, acc_type = f32} : (tensor<1x5x4x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x4x2xf32>
  %1 = tosa.max_pool2d %x {kernel = array<i64: 2, 3>, stride = array<i64: 2, 1>, pad = array<i64: 1, 0, 1, 1>, nan_mode = IGNORE} : (tensor<1x5x4x2xf32>) -> tensor<1x3x4x2xf32>
  return %0, %1 : tensor<1x3x4x2xf32>, tensor<1x3x4x2xf32>
}

func.func @convolution(%x: tensor<1x5x4x2xf32>, %w: tensor<3x2x2x2xf32>, %b: tensor<3xf32>) -> tensor<1x3x4x3xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.conv2d %x, %w, %b, %zero, %zero {pad = array<i64: 1, 0, 0, 2>, stride = array<i64: 2, 1>, dilation = array<i64: 1, 2>, acc_type = f32, local_bound = true} : (tensor<1x5x4x2xf32>, tensor<3x2x2x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x4x3xf32>
  return %0 : tensor<1x3x4x3xf32>
}

func.func @depthwise(%x: tensor<1x5x4x2xf32>, %w: tensor<2x2x2x2xf32>, %b: tensor<4xf32>) -> tensor<1x3x4x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.depthwise_conv2d %x, %w, %b, %zero, %zero {pad = array<i64: 1, 0, 0, 2>, stride = array<i64: 2, 1>, dilation = array<i64: 1, 2>, acc_type = f32, local_bound = true} : (tensor<1x5x4x2xf32>, tensor<2x2x2x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x4x4xf32>
  return %0 : tensor<1x3x4x4xf32>
}

func.func @volume(%x: tensor<1x3x3x3x2xi8>, %w: tensor<2x2x2x2x2xi8>, %b: tensor<2xi32>) -> tensor<1x2x1x3x2xi32> {
  %zero = "tosa.const"() <{values = dense<-3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.conv3d %x, %w, %b, %zero, %zero {pad = array<i64: 1, 0, 0, 0, 0, 1>, stride = array<i64: 2, 1, 1>, dilation = array<i64: 1, 2, 1>, acc_type = i32, local_bound = true} : (tensor<1x3x3x3x2xi8>, tensor<2x2x2x2x2xi8>, tensor<2xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x2x1x3x2xi32>
  return %0 : tensor<1x2x1x3x2xi32>
}

func.func @transposed(%x: tensor<1x2x3x2xf32>, %w: tensor<3x2x2x2xf32>, %b: tensor<3xf32>) -> tensor<1x3x5x3xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.transpose_conv2d %x, %w, %b, %zero, %zero {out_pad = array<i64: -1, 0, 0, 1>, stride = array<i64: 2, 1>, acc_type = f32, local_bound = true} : (tensor<1x2x3x2xf32>, tensor<3x2x2x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x5x3xf32>
  return %0 : tensor<1x3x5x3xf32>
}

func.func @product(%x: tensor<1x?x3xf32>) -> tensor<1x?x2xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %w = "tosa.const"() <{values = dense<[[[1.0, 2.0], [3.0, 4.0], [5.0, -6.0]]]> : tensor<1x3x2xf32>}> : () -> tensor<1x3x2xf32>
  %0 = tosa.matmul %x, %w, %zero, %zero : (tensor<1x?x3xf32>, tensor<1x3x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x?x2xf32>
  return %0 : tensor<1x?x2xf32>
}

func.func @fourier(%x: tensor<1x4x4xf32>) -> (tensor<1x4x4xf32>, tensor<1x4x3xf32>, tensor<1x4x3xf32>) {
  %re, %im = tosa.fft2d %x, %x {inverse = true, local_bound = true} : (tensor<1x4x4xf32>, tensor<1x4x4xf32>) -> (tensor<1x4x4xf32>, tensor<1x4x4xf32>)
  %half_re, %half_im = tosa.rfft2d %re {local_bound = true} : (tensor<1x4x4xf32>) -> (tensor<1x4x3xf32>, tensor<1x4x3xf32>)
  return %im, %half_re, %half_im : tensor<1x4x4xf32>, tensor<1x4x3xf32>, tensor<1x4x3xf32>
}

func.func @quantized(%x: tensor<3x2xi32>, %t: tensor<256xi8>) -> tensor<3x2xbf16> {
  %m = "tosa.const"() <{values = dense<[1073741824, 1518500250]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %s = "tosa.const"() <{values = dense<[31, 33]> : tensor<2xi8>}> : () -> tensor<2xi8>
  %in = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %out = "tosa.const"() <{values = dense<-5> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.rescale %x, %m, %s, %in, %out {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = false} : (tensor<3x2xi32>, tensor<2xi32>, tensor<2xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<3x2xi8>
  %1 = tosa.table %0, %t : (tensor<3x2xi8>, tensor<256xi8>) -> tensor<3x2xi8>
  %2 = tosa.cast %1 : (tensor<3x2xi8>) -> tensor<3x2xbf16>
  return %2 : tensor<3x2xbf16>
}

func.func @blocks(%x: tensor<1x2x32xf32>) -> (tensor<1x2x32xf32>, tensor<1x2x2xf32>) {
  %v, %s = "tosa.cast_to_block_scaled"(%x) {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (tensor<1x2x32xf32>) -> (tensor<1x2x32xf4E2M1FN>, tensor<1x2x1xf8E8M0FNU>)
  %0 = "tosa.cast_from_block_scaled"(%v, %s) {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (tensor<1x2x32xf4E2M1FN>, tensor<1x2x1xf8E8M0FNU>) -> tensor<1x2x32xf32>
  %1 = tosa.matmul_t_block_scaled %v, %s, %v, %s {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (tensor<1x2x32xf4E2M1FN>, tensor<1x2x1xf8E8M0FNU>, tensor<1x2x32xf4E2M1FN>, tensor<1x2x1xf8E8M0FNU>) -> tensor<1x2x2xf32>
  return %0, %1 : tensor<1x2x32xf32>, tensor<1x2x2xf32>
}

func.func @resized(%x: tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32> {
  %scale = tosa.const_shape {values = dense<[4, 2, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<[-1, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<[1, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR} : (tensor<1x2x2x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4x4x1xf32>
  return %0 : tensor<1x4x4x1xf32>
}

func.func @layout(%x: tensor<2x3xf32>) -> tensor<4x12xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %padding = tosa.const_shape {values = dense<[1, 0, 0, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %times = tosa.const_shape {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = tosa.reverse %0 {axis = 1 : i32} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %2 = tosa.pad %1, %padding, %zero : (tensor<3x2xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<4x4xf32>
  %3 = tosa.tile %2, %times : (tensor<4x4xf32>, !tosa.shape<2>) -> tensor<4x8xf32>
  %4 = tosa.concat %3, %2 {axis = 1 : i32} : (tensor<4x8xf32>, tensor<4x4xf32>) -> tensor<4x12xf32>
  return %4 : tensor<4x12xf32>
}

func.func @pieces(%x: tensor<4x6xi16>) -> tensor<6xi16> {
  %start = tosa.const_shape {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.const_shape {values = dense<[6]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %0 = tosa.slice %x, %start, %size : (tensor<4x6xi16>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<2x3xi16>
  %1 = tosa.reshape %0, %flat : (tensor<2x3xi16>, !tosa.shape<1>) -> tensor<6xi16>
  return %1 : tensor<6xi16>
}

func.func @lookup(%x: tensor<1x4x2xf32>, %at: tensor<1x3xi32>) -> tensor<1x4x2xf32> {
  %0 = tosa.gather %x, %at : (tensor<1x4x2xf32>, tensor<1x3xi32>) -> tensor<1x3x2xf32>
  %1 = tosa.scatter %x, %at, %0 : (tensor<1x4x2xf32>, tensor<1x3xi32>, tensor<1x3x2xf32>) -> tensor<1x4x2xf32>
  return %1 : tensor<1x4x2xf32>
}

func.func @sizes(%x: tensor<?x4xf32>) -> tensor<?x2xf32> {
  %two = tosa.const_shape {values = dense<[2]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %n = tosa.dim %x {axis = 0 : i32} : (tensor<?x4xf32>) -> !tosa.shape<1>
  %0 = tosa.add_shape %n, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %1 = tosa.sub_shape %0, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %2 = tosa.mul_shape %1, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %3 = tosa.concat_shape %2, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
  %4 = tosa.reshape %x, %3 : (tensor<?x4xf32>, !tosa.shape<2>) -> tensor<?x2xf32>
  return %4 : tensor<?x2xf32>
}

func.func @more_sizes(%x: tensor<2xf32>) -> tensor<4xf32> {
  %pair = tosa.const_shape {values = dense<[9, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %two = tosa.const_shape {values = dense<[2]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %start = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %one = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
  %0 = tosa.slice_shape %pair, %start, %one : (!tosa.shape<2>, tensor<1xi32>, tensor<1xi32>) -> !tosa.shape<1>
  %1 = tosa.div_ceil_shape %0, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %2 = tosa.log2_ceil_shape %1 : (!tosa.shape<1>) -> !tosa.shape<1>
  %3 = tosa.exp2_shape %2 : (!tosa.shape<1>) -> !tosa.shape<1>
  %4 = tosa.div_floor_shape %3, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %5 = tosa.log2_floor_shape %4 : (!tosa.shape<1>) -> !tosa.shape<1>
  %6 = tosa.mod_shape %5, %0 : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %7 = tosa.max_shape %6, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %8 = tosa.min_shape %7, %0 : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %9 = tosa.tile %x, %8 : (tensor<2xf32>, !tosa.shape<1>) -> tensor<4xf32>
  return %9 : tensor<4xf32>
}

func.func @control(%x: tensor<2xf32>, %n: tensor<i32>) -> tensor<2xf32> {
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %0:2 = tosa.while_loop (%i = %one, %v = %x) : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<2xf32>) {
    %more = tosa.greater %n, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %v: tensor<2xf32>):
    %first = tosa.equal %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %w = tosa.cond_if %first (%u = %v) : tensor<i1> (tensor<2xf32>) -> tensor<2xf32> {
    ^bb0(%u: tensor<2xf32>):
      %e = tosa.exp %u : (tensor<2xf32>) -> tensor<2xf32>
      tosa.yield %e : tensor<2xf32>
    } else {
    ^bb0(%u: tensor<2xf32>):
      tosa.yield %u : tensor<2xf32>
    }
    %j = tosa.add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %j, %w : tensor<i32>, tensor<2xf32>
  }
  %1 = tosa.reverse %0#1 {axis = 0 : i32} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

tosa.variable @sum = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @state(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tosa.variable_read @sum : tensor<2xf32>
  %1 = tosa.add %0, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  tosa.variable_write @sum, %1 : tensor<2xf32>
  return %1 : tensor<2xf32>
}

func.func @constants() -> (tensor<3xi48>, tensor<2xf16>, tensor<3xi1>, tensor<3xi1>, tensor<2xui8>, tensor<2xf64>) {
  %0 = "tosa.const"() <{values = dense<[1, -2, 140737488355327]> : tensor<3xi48>}> : () -> tensor<3xi48>
  %1 = "tosa.const"() <{values = dense_resource<halves> : tensor<2xf16>}> : () -> tensor<2xf16>
  %2 = "tosa.const"() <{values = dense_resource<flags> : tensor<3xi1>}> : () -> tensor<3xi1>
  %3 = "tosa.const"() <{values = dense<true> : tensor<3xi1>}> : () -> tensor<3xi1>
  %4 = "tosa.const"() <{values = dense<[3, 200]> : tensor<2xui8>}> : () -> tensor<2xui8>
  %5 = tosa.clamp %4 {min_val = 4 : ui8, max_val = 199 : ui8} : (tensor<2xui8>) -> tensor<2xui8>
  %6 = "tosa.const"() <{values = dense<[0.1, -0.0]> : tensor<2xf64>}> : () -> tensor<2xf64>
  return %0, %1, %2, %3, %5, %6 : tensor<3xi48>, tensor<2xf16>, tensor<3xi1>, tensor<3xi1>, tensor<2xui8>, tensor<2xf64>
}
{-# dialect_resources: {builtin: {halves: "0x02000000003C00C1", flags: "0x01000000000101"}} #-}

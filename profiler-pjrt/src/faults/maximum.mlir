// The maximum of a NaN and a number is NaN, in either order.
func.func @main(%one: tensor<f32>) -> tensor<i1> {
  %negative = stablehlo.negate %one : tensor<f32>
  %nan = stablehlo.sqrt %negative : tensor<f32>
  %a = stablehlo.maximum %nan, %one : tensor<f32>
  %b = stablehlo.maximum %one, %nan : tensor<f32>
  %a_is_nan = stablehlo.compare NE, %a, %a : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %b_is_nan = stablehlo.compare NE, %b, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %is_right = stablehlo.and %a_is_nan, %b_is_nan : tensor<i1>
  return %is_right : tensor<i1>
}

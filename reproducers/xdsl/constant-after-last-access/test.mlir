// RUN: xdsl-opt %s -p convert-stencil-to-csl-stencil

builtin.module {
  func.func @f(%a: !stencil.field<[-1,3]x[-1,3]xtensor<4xf32>>) {
    "dmp.swap"(%a) <{swaps = [#dmp.exchange<at [1, 0, 0] size [1, 1, 4] source offset [-1, 0, 0] to [1, 0, 0]>], strategy = #dmp.grid_slice_2d<#dmp.topo<2x2>, false>}> : (!stencil.field<[-1,3]x[-1,3]xtensor<4xf32>>) -> ()
    %t = stencil.apply(%in = %a : !stencil.field<[-1,3]x[-1,3]xtensor<4xf32>>) -> (!stencil.temp<[0,1]x[0,1]xtensor<4xf32>>) {
      %own = "test.op"() : () -> tensor<4xf32>
      %far = stencil.access %in[1, 0] : !stencil.field<[-1,3]x[-1,3]xtensor<4xf32>>
      %half = arith.constant dense<5.000000e-01> : tensor<4xf32>
      %sum = arith.addf %far, %own : tensor<4xf32>
      %mean = arith.mulf %sum, %half : tensor<4xf32>
      stencil.return %mean : tensor<4xf32>
    } to <[0, 0], [1, 1]>
    func.return
  }
}

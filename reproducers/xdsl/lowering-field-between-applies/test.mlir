// RUN: xdsl-opt %s -p convert-stencil-to-ll-mlir

builtin.module {
  func.func @f(%x: f64, %hi: !stencil.temp<[4,8]xf64>) {
    %lo = stencil.apply(%xlo = %x : f64) -> (!stencil.temp<[0,4]xf64>) {
      stencil.return %xlo : f64
    }
    %field = "test.op"() : () -> !stencil.field<[0,8]xf64>
    %t = stencil.combine 0 at 4 lower = (%lo : !stencil.temp<[0,4]xf64>) upper = (%hi : !stencil.temp<[4,8]xf64>) : !stencil.temp<[0,8]xf64>
    stencil.store %t to %field(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}

// RUN: xdsl-opt %s -p canonicalize

builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %x: f64, %y: f64) {
    %all = stencil.apply(%a = %x : f64, %b = %x : f64, %c = %y : f64, %d = %y : f64) -> (!stencil.temp<[0,8]xf64>) {
      stencil.return %d : f64
    }
    stencil.store %all to %f(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}

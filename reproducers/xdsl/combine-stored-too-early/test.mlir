// RUN: xdsl-opt %s -p stencil-bufferize

builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %low: !stencil.temp<[0,4]xf64>, %high: !stencil.temp<[4,8]xf64>, %first: !stencil.temp<[0,8]xf64>) {
    %both = stencil.combine 0 at 4 lower = (%low : !stencil.temp<[0,4]xf64>) upper = (%high : !stencil.temp<[4,8]xf64>) : !stencil.temp<[0,8]xf64>
    stencil.store %first to %f(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    stencil.store %both to %f(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}

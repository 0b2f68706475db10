// RUN: xdsl-opt %s -p canonicalize

builtin.module {
  func.func @f(%dsd: !csl<dsd mem1d_dsd>, %one: i16) -> !csl<dsd mem1d_dsd> {
    %first = "csl.set_dsd_length"(%dsd, %one) : (!csl<dsd mem1d_dsd>, i16) -> !csl<dsd mem1d_dsd>
    %two = arith.constant 2 : i16
    %second = "csl.set_dsd_length"(%first, %two) : (!csl<dsd mem1d_dsd>, i16) -> !csl<dsd mem1d_dsd>
    func.return %second : !csl<dsd mem1d_dsd>
  }
}

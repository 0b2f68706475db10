"""The part of the DaCe target that runs beside anyorder: options, corpus files, verdicts and reports."""

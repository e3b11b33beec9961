"""Made-up files in the outside formats, with the traps of real ones."""

HEPDATA_YAML = """\
independent_variables:
- header: {name: Q**2, units: GEV**2}
  values:
  - {low: 1, high: 4}
  - {low: 4, high: 9}
  - {low: 9, high: 16}
  - {low: 16, high: 25}
dependent_variables:
- header: {name: SIG, units: PB}
  qualifiers:
  - {name: RE, value: E P --> E X}
  - {name: X, value: 1e-03}
  values:
  - value: 10
    errors:
    - {label: stat, symerror: 10%}
    - {label: sys, asymerror: {plus: 3, minus: -1}}
    - {label: sys, symerror: -0.5}
  - value: '-'
  - value: '20'
    errors:
    - {label: stat, symerror: 3e+00}
    - {label: sys, asymerror: {plus: '', minus: -10%}}
    - {label: sys, symerror: 0.25}
  - value: 30
    errors:
    - {label: stat, symerror: 4}
    - {label: sys, asymerror: {plus: 2, minus: 1}}
    - {label: sys, symerror: 0}
- header: {name: C(HAD)}
  values: [{value: 1}, {value: 1}, {value: 1}, {value: 1}]
"""

HEPDATA_CSV = """\
#: name: Table 1
#: description: Made up, with a description
that runs on, over two lines.

#: keyword observables: SIG
#: RE,,,E P --> E X
#: X,,,1e-03
Q**2 [GEV**2],Q**2 [GEV**2] LOW,Q**2 [GEV**2] HIGH,SIG [PB],stat +,stat -,sys +,sys -,sys +,sys -
2.5,1,4,10,10%,-10%,3,-1,-0.5,0.5
6.5,4,9,-,0,0,0,0,0,0
12.5,9,16,20,3,-3,,-10%,0.25,-0.25
20.5,16,25,30,4,-4,2,1,0,0
"""
HEPDATA_OPTIONS = {
    "value": "SIG",
    "inputs": {"x": "X", "Q2": "Q**2"},
    "bins": "geometric",
    "errors": {"stat": "uncorrelated", "sys*": "correlated"},
}

XFITTER = """\
* Made up. It's a comment, with &Data in it.
&data
  NAME = 'a / b, &End'   ! A comment
  NData = 3, ncolumn = 12
  ColumnType = 'Flag', 2*'Bin', "Sigma", 'Dummy',
               7*'Error'
  ColumnName = 'flag', 'x', 'Q2', 'reduced x-section', 'note', 'stat const', 'my uncor',
               'total', 'scale:A', 'lumi'
  ColumnName(11) = 'tilt+', 'tilt-'
  Percent = 2*.true., F, false, 3*T
&End
&PlotDesc
  PlotOptions(1) = 'Title: a/b'
/
*  The rows
1  0.1  10  2.0     a  3  4  99  0.1   1  2  -2
0  0.2  20  3.0     b  3  4  99  0.1   1  2  -2
1  0.3  30  4.0D+0  c  6  8  99  -0.2  1  3  -1
"""

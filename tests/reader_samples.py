"""Made-up files in the outside formats, with the traps of real ones."""

import gzip
import io
import json
import tarfile
import zipfile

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


def _json_row(low, high, value, *errors):
    errors = list(errors) or [{"symerror": 0, "hide": True}]
    cells = [{"value": value, "errors": errors, "group": 0}, {"value": "1", "group": 1}]
    return {"x": [{"low": low, "high": high}], "y": cells}


def _json_errors(stat, plus, minus, other):
    sides = {"label": "sys_1", "asymerror": {"plus": plus, "minus": minus}}
    return {"label": "stat", "symerror": stat}, sides, {"label": "sys_2", "symerror": other}


HEPDATA_JSON = json.dumps(
    {
        "name": "Table 1",
        "headers": [{"name": name, "colspan": 1} for name in ("Q**2 [GEV**2]", "SIG [PB]", "C")],
        "x_count": 1,
        "qualifiers": {
            "X": [
                {"type": "X", "value": "1e-03", "colspan": 1, "group": 0},
                {"type": "X", "value": "0.5", "colspan": 1, "group": 1},
            ],
            "SQRT(S)": [{"type": "SQRT(S)", "value": "318 GeV", "colspan": 2, "group": 0}],
        },
        "values": [
            _json_row("1", "4", "10", *_json_errors("10%", 3, -1, -0.5)),
            _json_row("4", "9", "-"),
            _json_row(9, 16, 20.0, *_json_errors(3, "", "-10%", 0.25)),
            _json_row("16", "25", "30", *_json_errors(4, 2, 1, 0)),
        ],
    }
)

XFITTER_BINS = """\
&Data NData=3 NColumn=6 ColumnType=2*'Bin','Sigma',3*'Error' Percent=3*F
ColumnName='y1','y2','ds/dy','stat','uncor','Lumi' &End
0 1 50 2 1 5
1 2 40 3 1 4
2 4 30 4 1 3
"""
XFITTER_CORRELATIONS = """\
! Made up
&StatCorr Name1='a' Name2='a' NIdColumns1=2 NIdColumns2=2 IdColumns1='y1','y2'
IdColumns2='y1','y2' NCorr=2 MatrixType='Statistical correlations' &End
0 1  1 2  0.5
* A comment
2 4  1 2  -0.25
"""


def record(files, form):
    """The bytes of a "zip" or a "tar.gz" archive."""
    buffer = io.BytesIO()
    if form == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


SUBMISSION = "comment: Made up\n" + "".join(
    f"---\nname: Table {n}\ndata_file: data{n}.yaml\n" for n in (1, 2)
)

//! Tables of numbers.

use crate::data::Matrix;
use crate::run::{run, zeros};
use numpy::{PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyString;
use replicafit_core::table::{self, Kind, Place, Row};

#[pyclass(frozen, get_all)]
struct ParsedTable {
    numbers: Py<PyArray2<f64>>,
    percent: Py<PyArray2<bool>>,
    texts: Vec<String>,
    fault: Option<Place>,
    first_point: Option<Place>,
    first_comma: Option<Place>,
    decimal_comma: bool,
}

#[derive(FromPyObject)]
enum Given {
    Line(PyBackedStr),
    Cells(Vec<PyBackedStr>),
}

#[pyfunction]
fn parse_table(
    py: Python<'_>,
    rows: Vec<Given>,
    separator: Option<u8>,
    width: usize,
    numbers: Vec<usize>,
    texts: Vec<usize>,
) -> PyResult<ParsedTable> {
    let mut kinds = vec![Kind::Ignored; width];
    for (columns, kind) in [(&texts, Kind::Text), (&numbers, Kind::Number)] {
        for &column in columns.iter().filter(|&&column| column < width) {
            kinds[column] = kind;
        }
    }
    let rows = Vec::from_iter(rows.iter().map(|row| match row {
        Given::Line(line) => Row::Line(line),
        Given::Cells(cells) => Row::Cells(cells.iter().map(|cell| &**cell).collect()),
    }));
    let values: Matrix = zeros(py, numbers.len(), rows.len())?;
    let percent = PyArray2::zeros(py, values.dims(), false);
    let found = {
        let (mut values, mut percent) = (values.readwrite(), percent.readwrite());
        let (values, percent) = (values.as_array_mut(), percent.as_array_mut());
        run(py, None, |control| {
            table::parse(&rows, separator, &kinds, values, percent, control)
        })?
    };
    Ok(ParsedTable {
        numbers: values.unbind(),
        percent: percent.unbind(),
        texts: found.texts,
        fault: found.fault,
        first_point: found.first_point,
        first_comma: found.first_comma,
        decimal_comma: found.decimal_comma,
    })
}

#[pyfunction]
fn is_number(cell: &Bound<PyString>) -> bool {
    table::number(&cell.to_string_lossy(), &mut String::new()).is_some()
}

#[pyfunction]
fn plain(text: &Bound<PyString>) -> String {
    table::plain(&text.to_string_lossy())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<ParsedTable>()?;
    module.add_function(wrap_pyfunction!(is_number, module)?)?;
    module.add_function(wrap_pyfunction!(plain, module)?)?;
    module.add_function(wrap_pyfunction!(parse_table, module)?)
}

//! Tables of plain numbers.

use crate::data::Matrix;
use crate::run::{run, zeros};
use numpy::PyArrayMethods;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use replicafit_core::table::{Kind, parse};

/// The columns of numbers as rows of an array, and the cells of text row by row.
#[pyfunction]
fn parse_table(
    py: Python<'_>,
    rows: Vec<PyBackedStr>,
    separator: Option<char>,
    width: usize,
    numbers: Vec<usize>,
    texts: Vec<usize>,
) -> PyResult<Option<(Matrix<'_>, Vec<String>)>> {
    let kind = |column| match (numbers.contains(&column), texts.contains(&column)) {
        (true, _) => Kind::Number,
        (false, true) => Kind::Text,
        (false, false) => Kind::Ignored,
    };
    let kinds: Vec<Kind> = (0..width).map(kind).collect();
    let rows: Vec<&str> = rows.iter().map(|row| &**row).collect();
    let values = zeros(py, numbers.len(), rows.len())?;
    let mut writable = values.readwrite();
    let view = writable.as_array_mut();
    let cells = run(py, None, |control| {
        parse(&rows, separator, &kinds, view, control)
    })?;
    Ok(cells.map(|cells| (values, cells)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_table, module)?)
}

//! Tables of numbers.

use crate::data::Matrix;
use crate::run::{run, zeros};
use numpy::ndarray::{ArrayViewMut2, Axis};
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyString;
use replicafit_core::table::{self, Findings, Kind, Place, Row};
use std::borrow::Cow;

#[pyclass(frozen, get_all)]
struct ParsedTable {
    numbers: Py<PyArray2<f64>>,
    percent: Py<PyArray2<bool>>,
    texts: Vec<String>,
    words: bool,
    percentages: bool,
    fault: Option<Place>,
    first_point: Option<Place>,
    first_comma: Option<Place>,
    decimal_comma: bool,
}

impl ParsedTable {
    fn filled(
        py: Python<'_>,
        (columns, rows): (usize, usize),
        fill: impl FnOnce(ArrayViewMut2<f64>, ArrayViewMut2<bool>) -> PyResult<Findings>,
    ) -> PyResult<Self> {
        let numbers: Matrix = zeros(py, columns, rows)?;
        let percent = PyArray2::zeros(py, numbers.dims(), false);
        let found = fill(
            numbers.readwrite().as_array_mut(),
            percent.readwrite().as_array_mut(),
        )?;
        Ok(Self {
            numbers: numbers.unbind(),
            percent: percent.unbind(),
            texts: found.texts,
            words: found.words,
            percentages: found.percentages,
            fault: found.fault,
            first_point: found.first_point,
            first_comma: found.first_comma,
            decimal_comma: found.decimal_comma,
        })
    }
}

/// The lines of a text that are neither blank nor comments.
#[pyclass(frozen)]
struct Rows {
    text: PyBackedStr,
    rows: Vec<Row>,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(text: PyBackedStr, most: usize) -> Self {
        let rows = table::rows(&text).take(most).collect();
        Self { text, rows }
    }

    fn __len__(&self) -> usize {
        self.rows.len()
    }

    fn __getitem__(&self, index: usize) -> PyResult<(usize, &str)> {
        let row = self
            .rows
            .get(index)
            .ok_or_else(|| PyIndexError::new_err(index))?;
        Ok((row.line, &self.text[row.span.clone()]))
    }

    fn lines<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<usize>> {
        PyArray1::from_iter(py, self.rows.iter().map(|row| row.line))
    }

    fn parse(
        &self,
        py: Python<'_>,
        start: usize,
        separator: Option<u8>,
        width: usize,
        numbers: Vec<usize>,
        texts: Vec<usize>,
    ) -> PyResult<ParsedTable> {
        let rows = self
            .rows
            .get(start..)
            .ok_or_else(|| PyIndexError::new_err(start))?;
        let mut kinds = vec![Kind::Ignored; width];
        for (columns, kind) in [(&texts, Kind::Text), (&numbers, Kind::Number)] {
            for &column in columns.iter().filter(|&&column| column < width) {
                kinds[column] = kind;
            }
        }
        ParsedTable::filled(py, (numbers.len(), rows.len()), |values, percent| {
            run(py, None, |control| {
                table::parse(
                    &self.text, rows, separator, &kinds, values, percent, control,
                )
            })
        })
    }
}

/// As one row.
#[pyfunction]
fn parse_cells(py: Python<'_>, cells: Vec<Bound<PyString>>) -> PyResult<ParsedTable> {
    let cells = Vec::from_iter(cells.iter().map(|cell| cell.to_string_lossy()));
    ParsedTable::filled(py, (cells.len(), 1), |values, percent| {
        let (mut found, kinds) = (Findings::default(), vec![Kind::Number; cells.len()]);
        let values = values.index_axis_move(Axis(1), 0);
        let outcome = found.read_row(
            (0, &cells),
            &kinds,
            values,
            percent.index_axis_move(Axis(1), 0),
        );
        found.fault = outcome.err().map(|column| (0, column));
        Ok(found)
    })
}

#[pyfunction]
fn split(line: &str, separator: Option<u8>) -> Vec<Cow<'_, str>> {
    let mut cells = Vec::new();
    table::split(line, separator, &mut cells);
    cells
}

#[pyfunction]
fn is_blank(line: &str) -> bool {
    table::is_blank(line)
}

#[pyfunction]
fn is_comment(line: &str) -> bool {
    table::is_comment(line)
}

#[pyfunction]
fn word(cell: &Bound<PyString>) -> Option<f64> {
    table::word(&cell.to_string_lossy())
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
    module.add_class::<Rows>()?;
    module.add_function(wrap_pyfunction!(is_number, module)?)?;
    module.add_function(wrap_pyfunction!(plain, module)?)?;
    module.add_function(wrap_pyfunction!(split, module)?)?;
    module.add_function(wrap_pyfunction!(is_blank, module)?)?;
    module.add_function(wrap_pyfunction!(is_comment, module)?)?;
    module.add_function(wrap_pyfunction!(word, module)?)?;
    module.add_function(wrap_pyfunction!(parse_cells, module)?)
}

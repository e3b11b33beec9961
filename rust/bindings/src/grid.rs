//! LHAPDF member files, and interpolation on their knots.

use crate::run::{run, to_python, zeros};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray4, PyArrayMethods};
use numpy::{PyReadonlyArray1, PyReadonlyArray3, PyReadonlyArray4};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PySlice};
use replicafit_core::grid::{self, Interpolator, Knots};
use std::path::PathBuf;

type Axes<'py> = (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>);
type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// The numbers of the members that share knots and ids, the ids, the knots in x and in Q, and the
/// values.
type Table<'py> = (
    Vec<usize>,
    Vec<i32>,
    Vector<'py>,
    Vector<'py>,
    Bound<'py, PyArray4<f64>>,
);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Grid<'py> {
    x: PyReadonlyArray1<'py, f64>,
    q: PyReadonlyArray1<'py, f64>,
    logarithmic: bool,
    cubic: bool,
}

fn to_knots((x, q): Axes) -> PyResult<Knots> {
    Knots::new(x.as_array().to_vec(), q.as_array().to_vec()).map_err(to_python)
}

#[pyfunction]
fn check_knots(knots: Axes) -> PyResult<()> {
    to_knots(knots).map(drop)
}

#[pyfunction]
fn read_members(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    order: Vec<i32>,
    threads: Option<usize>,
) -> PyResult<(Vec<String>, Vec<Table<'_>>)> {
    let Some(path) = paths.first() else {
        return Ok(Default::default());
    };
    let first = run(py, threads, |_| grid::read_member(path, &order))?;
    // NumPy asks for huge pages, which saves a third of the time.
    let room = zeros(py, paths.len(), first.size())?;
    let read = {
        let mut room = room.readwrite();
        let room = room.as_slice_mut()?;
        run(py, threads, |control| {
            grid::read_members(&paths, &order, &first, room, control)
        })?
    };
    let tables = read.tables.into_iter().enumerate().map(|(index, table)| {
        let (x, q) = (table.knots.x(), table.knots.q());
        let shape = (table.members.len(), table.ids.len(), q.len(), x.len());
        let values = match index {
            0 => room.get_item(PySlice::new(py, 0, shape.0 as isize, 1))?,
            _ => table.values.into_pyarray(py).into_any(),
        };
        let values = values.call_method1("reshape", shape)?.cast_into()?;
        let [x, q] = [x, q].map(|axis| PyArray1::from_slice(py, axis));
        Ok((table.members, table.ids, x, q, values))
    });
    Ok((read.headers, tables.collect::<PyResult<_>>()?))
}

#[pyfunction]
fn format_blocks<'py>(
    py: Python<'py>,
    knots: Axes,
    ids: Vec<i32>,
    values: PyReadonlyArray3<f64>,
) -> PyResult<Bound<'py, PyBytes>> {
    let (knots, values) = (to_knots(knots)?, values.as_array());
    let values: Vec<f64> = values.iter().copied().collect();
    let text = py.detach(|| grid::format_blocks(&knots, &ids, &values));
    Ok(PyBytes::new(py, &text.map_err(to_python)?))
}

#[pyfunction]
fn interpolate<'py>(
    py: Python<'py>,
    grid: Grid,
    values: PyReadonlyArray4<f64>,
    function: usize,
    points: Axes,
    floors: PyReadonlyArray1<f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (knots, values) = (to_knots((grid.x, grid.q))?, values.as_array());
    let rule = Interpolator {
        logarithmic: grid.logarithmic,
        cubic: grid.cubic,
    };
    let points = [points.0.as_slice()?, points.1.as_slice()?];
    let floors = floors.as_slice()?;
    let result = zeros(py, floors.len(), points[0].len())?;
    let mut writable = result.readwrite();
    let rows = writable.as_array_mut();
    run(py, threads, |control| {
        grid::interpolate(
            (&knots, rule),
            values,
            function,
            points,
            floors,
            rows,
            control,
        )
    })?;
    Ok(result)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_knots, module)?)?;
    module.add_function(wrap_pyfunction!(read_members, module)?)?;
    module.add_function(wrap_pyfunction!(format_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(interpolate, module)?)
}

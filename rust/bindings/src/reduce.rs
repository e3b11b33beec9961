//! Reductions of a table of (replicas, points).

use crate::run::{run, zeros};
use faer::{MatMut, MatRef};
use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;
use replicafit_core::error::require;
use replicafit_core::linalg::view;
use replicafit_core::reduce::{self, Components, Objective, Search};

type Table<'py> = PyReadonlyArray2<'py, f64>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

fn to_numpy<'py>(py: Python<'py>, matrix: MatRef<f64>) -> Matrix<'py> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index]).into_pyarray(py)
}

/// The size, the number of flavours if the objective is the error function, the effort and the seed.
type Request = (usize, Option<usize>, f64, u64);

fn to_search((size, flavours, effort, seed): Request) -> Search {
    let objective = flavours.map_or(Objective::Sigma, |flavours| Objective::Erf { flavours });
    Search {
        size,
        objective,
        effort,
        seed,
    }
}

#[pyfunction]
fn product<'py>(
    py: Python<'py>,
    a: Table,
    b: Table,
    threads: Option<usize>,
) -> PyResult<Matrix<'py>> {
    let (a, b) = (a.as_array(), b.as_array());
    let result = zeros(py, a.nrows(), b.ncols())?;
    let mut writable = result.readwrite();
    let into = MatMut::from_row_major_slice_mut(writable.as_slice_mut()?, a.nrows(), b.ncols());
    run(py, threads, |control| {
        require(a.ncols() == b.nrows(), "the matrices do not match")?;
        replicafit_core::blocked::add_blocks(into, [view(a)?, view(b)?], false, control)
    })?;
    Ok(result)
}

#[pyfunction]
fn principal_components<'py>(
    py: Python<'py>,
    samples: Table,
    count: usize,
    threads: Option<usize>,
) -> PyResult<(Matrix<'py>, Vec<f64>)> {
    let samples = samples.as_array();
    let found = run(py, threads, |control| {
        Components::new(view(samples)?, count, control)
    })?;
    Ok((to_numpy(py, found.vectors.transpose()), found.shares))
}

#[pyfunction]
fn whitened<'py>(py: Python<'py>, draws: Table, threads: Option<usize>) -> PyResult<Matrix<'py>> {
    let draws = draws.as_array();
    let result = run(py, threads, |control| {
        reduce::whitened(view(draws)?, control)
    })?;
    Ok(to_numpy(py, result.as_ref()))
}

#[pyfunction]
fn smpdf<'py>(
    py: Python<'py>,
    samples: Table,
    observables: Table,
    tolerance: f64,
    threads: Option<usize>,
) -> PyResult<Matrix<'py>> {
    let (samples, observables) = (samples.as_array(), observables.as_array());
    let vectors = run(py, threads, |control| {
        reduce::smpdf(view(samples)?, view(observables)?, tolerance, control)
    })?;
    Ok(to_numpy(py, vectors.transpose()))
}

#[pyfunction]
fn compress(
    py: Python,
    prior: Table,
    candidates: Table,
    request: Request,
    threads: Option<usize>,
) -> PyResult<Vec<usize>> {
    let (prior, candidates) = (prior.as_array(), candidates.as_array());
    run(py, threads, |control| {
        reduce::compress(view(prior)?, view(candidates)?, to_search(request), control)
    })
}

#[pyfunction]
fn synthesize<'py>(
    py: Python<'py>,
    samples: Table,
    guarded: Table,
    request: Request,
    threads: Option<usize>,
) -> PyResult<Matrix<'py>> {
    let (samples, guarded) = (samples.as_array(), guarded.as_array());
    let mixing = run(py, threads, |control| {
        reduce::synthesize(view(samples)?, view(guarded)?, to_search(request), control)
    })?;
    Ok(to_numpy(py, mixing.as_ref()))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(product, module)?)?;
    module.add_function(wrap_pyfunction!(principal_components, module)?)?;
    module.add_function(wrap_pyfunction!(whitened, module)?)?;
    module.add_function(wrap_pyfunction!(smpdf, module)?)?;
    module.add_function(wrap_pyfunction!(compress, module)?)?;
    module.add_function(wrap_pyfunction!(synthesize, module)?)
}

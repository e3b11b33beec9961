//! `replicafit._core`: converts arrays and errors, and leaves the work to the core crate.

mod data;
mod gauss_newton;
mod genetic;
mod grid;
mod measurement;
mod network;
mod reduce;
mod run;
mod table;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    grid::register(module)?;
    reduce::register(module)?;
    data::register(module)?;
    table::register(module)?;
    measurement::register(module)?;
    network::register(module)?;
    gauss_newton::register(module)?;
    genetic::register(module)?;
    Ok(())
}

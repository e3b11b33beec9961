//! The Gauss-Newton trainer.

use crate::data::{Covariance, Sampler};
use crate::network::{Term, terms};
use crate::run::{run, run_streaming};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;
use replicafit_core::gauss_newton::{self, Prior, Task, Trained, Trainer};
use replicafit_core::simd::Arch;
use std::sync::Arc;

fn record(py: Python<'_>, (number, trained): (u64, Trained)) -> PyResult<Bound<'_, PyDict>> {
    let record = PyDict::new(py);
    record.set_item("number", number)?;
    record.set_item("weights", trained.weights.into_pyarray(py))?;
    record.set_item("chi2", trained.chi2)?;
    record.set_item("central_chi2", trained.central_chi2)?;
    record.set_item("penalty", trained.penalty)?;
    record.set_item("steps", trained.steps)?;
    record.set_item("converged", trained.converged)?;
    record.set_item("attempts", trained.attempts)?;
    Ok(record)
}

#[pyclass(frozen)]
pub struct GaussNewton(Arc<Trainer>);

#[pymethods]
impl GaussNewton {
    #[new]
    fn new(
        py: Python,
        sampler: &Sampler,
        covariance: &Covariance,
        functions: Vec<Term>,
        warm_up: Option<&Self>,
    ) -> PyResult<Self> {
        let (terms, warm_up) = (terms(functions), warm_up.map(|trainer| trainer.0.clone()));
        let trainer = run(py, None, |control| {
            Trainer::new(
                Arch::new(),
                sampler.0.clone(),
                &covariance.0,
                &terms,
                warm_up,
                control,
            )
        })?;
        Ok(Self(Arc::new(trainer)))
    }

    /// Calls `receive` with the records of the replicas that have finished since its last call.
    fn train(
        &self,
        prior: (Vec<f64>, Vec<f64>),
        numbers: Vec<u64>,
        seeds: (Option<u64>, u64),
        retraining: (f64, u64),
        threads: Option<usize>,
        receive: Bound<PyAny>,
    ) -> PyResult<()> {
        let prior = &Prior {
            mean: prior.0,
            width: prior.1,
        };
        let ((data_seed, training_seed), (limit, attempts)) = (seeds, retraining);
        run_streaming(threads, receive, record, |control, finish| {
            numbers.into_iter().par_bridge().try_for_each(|number| {
                let task = Task {
                    prior,
                    number,
                    data_seed,
                    training_seed,
                    limit,
                    attempts,
                };
                finish((number, self.0.train(&task, control)?));
                Ok(())
            })
        })
    }
}

/// For each member, the effective number of parameters and the log-determinant.
#[pyfunction]
fn occam(
    py: Python,
    covariance: &Covariance,
    functions: Vec<Term>,
    members: Vec<Vec<f64>>,
    width: Vec<f64>,
    threads: Option<usize>,
) -> PyResult<Vec<(f64, f64)>> {
    let terms = terms(functions);
    let measures = run(py, threads, |control| {
        gauss_newton::occam(&covariance.0, &terms, &members, &width, control)
    })?;
    Ok(measures
        .iter()
        .map(|m| (m.determined, m.log_determinant))
        .collect())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(occam, module)?)?;
    module.add_class::<GaussNewton>()
}

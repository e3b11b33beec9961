//! The Gauss-Newton trainer.

use crate::data::{Covariance, Sampler};
use crate::network::{Term, terms};
use crate::run::{run, run_streaming};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;
use replicafit_core::gauss_newton::{Prior, Task, Trained, Trainer};
use replicafit_core::simd::Arch;

fn record(py: Python<'_>, number: u64, trained: Trained) -> PyResult<Bound<'_, PyDict>> {
    let record = PyDict::new(py);
    record.set_item("number", number)?;
    record.set_item("weights", trained.weights.into_pyarray(py))?;
    record.set_item("chi2", trained.chi2)?;
    record.set_item("central_chi2", trained.central_chi2)?;
    record.set_item("penalty", trained.penalty)?;
    record.set_item("steps", trained.steps)?;
    record.set_item("converged", trained.converged)?;
    record.set_item("attempts", trained.attempts)?;
    if let Some(occam) = trained.occam {
        record.set_item("log_determinant", occam.log_determinant)?;
        record.set_item("determined", occam.determined.into_pyarray(py))?;
        record.set_item("moved", occam.moved.into_pyarray(py))?;
    }
    Ok(record)
}

#[pyclass(frozen)]
pub struct GaussNewton {
    trainer: Trainer,
    sampler: Py<Sampler>,
}

#[pymethods]
impl GaussNewton {
    #[new]
    fn new(
        py: Python,
        sampler: Py<Sampler>,
        covariance: &Covariance,
        functions: Vec<Term>,
    ) -> PyResult<Self> {
        let (terms, data) = (terms(functions), &sampler.get().0);
        let trainer = run(py, None, |control| {
            Trainer::new(Arch::new(), data, &covariance.0, &terms, control)
        })?;
        Ok(Self { trainer, sampler })
    }

    /// Fits to the central data, each from its number and perhaps a start, with their evidence.
    fn pilots<'py>(
        &self,
        py: Python<'py>,
        prior: (Vec<f64>, Vec<f64>),
        pilots: Vec<(u64, Option<Vec<f64>>)>,
        data_seed: Option<u64>,
        threads: Option<usize>,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let (prior, sampler) = (
            &Prior {
                mean: prior.0,
                width: prior.1,
            },
            &self.sampler.get().0,
        );
        let trained: Vec<Trained> = run(py, threads, |control| {
            let train = |(number, start): &(u64, Option<Vec<f64>>)| {
                let (number, start) = (*number, start.as_deref());
                let task = Task {
                    prior,
                    number,
                    data_seed,
                    training_seed: u64::MAX,
                    attempt: 0,
                    start,
                    occam: true,
                };
                self.trainer.train(sampler, &task, control)
            };
            pilots.par_iter().with_max_len(1).map(train).collect()
        })?;
        pilots
            .iter()
            .zip(trained)
            .map(|(pilot, trained)| record(py, pilot.0, trained))
            .collect()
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
        let (prior, sampler) = (
            &Prior {
                mean: prior.0,
                width: prior.1,
            },
            &self.sampler.get().0,
        );
        let ((data_seed, training_seed), (limit, attempts)) = (seeds, retraining);
        let (py, receive) = (receive.py(), receive.unbind());
        run_streaming(
            py,
            threads,
            |control, finish| {
                numbers.into_iter().par_bridge().try_for_each(|number| {
                    let task = Task {
                        prior,
                        number,
                        data_seed,
                        training_seed,
                        attempt: 0,
                        start: None,
                        occam: false,
                    };
                    finish((
                        number,
                        self.trainer
                            .train_until_good(sampler, &task, limit, attempts, control)?,
                    ));
                    Ok(())
                })
            },
            |py, finished| {
                let records = finished
                    .into_iter()
                    .map(|(number, trained)| record(py, number, trained));
                receive
                    .call1(py, (records.collect::<PyResult<Vec<_>>>()?,))
                    .map(drop)
            },
        )
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<GaussNewton>()
}

//! The paper's trainer.

use crate::data::{Covariance, Sampler};
use crate::network::{Term, terms};
use crate::run::run_streaming;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use replicafit_core::genetic::{Breeding, Epoch, Job, Problem, Schedule, Trained};
use replicafit_core::simd::Arch;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ScheduleItems {
    epochs: Vec<(Vec<f64>, Vec<u64>)>,
    momentum: f64,
    weight_interval: u64,
    dynamic_weights: bool,
    generation_marks: Vec<u64>,
    mutants: usize,
    survivors: usize,
    mutation_rate: f32,
    nested: (f64, f64),
    probabilistic_selection: bool,
    rescale: bool,
}

impl From<ScheduleItems> for Schedule {
    fn from(items: ScheduleItems) -> Self {
        Self {
            epochs: items
                .epochs
                .into_iter()
                .map(|(rates, marks)| Epoch { rates, marks })
                .collect(),
            momentum: items.momentum,
            weight_interval: items.weight_interval,
            dynamic_weights: items.dynamic_weights,
            generation_marks: items.generation_marks,
            breeding: Breeding {
                mutants: items.mutants,
                survivors: items.survivors,
                rate: items.mutation_rate,
                nested: items.nested,
                probabilistic: items.probabilistic_selection,
            },
            rescale: items.rescale,
        }
    }
}

fn record(py: Python<'_>, trained: Trained) -> PyResult<Bound<'_, PyDict>> {
    use numpy::PyArrayMethods;
    let (record, size) = (PyDict::new(py), trained.weights.len());
    let snapshots = trained.history.len() / size;
    let weights: Vec<f64> = trained.weights.into_iter().map(f64::from).collect();
    record.set_item("number", trained.number)?;
    record.set_item("weights", weights.into_pyarray(py))?;
    record.set_item("chi2", trained.chi2)?;
    record.set_item(
        "history",
        trained
            .history
            .into_pyarray(py)
            .reshape((snapshots, size))?,
    )?;
    Ok(record)
}

/// `covariances` are that of all the points, and that of each experiment. `scaling` is the unit
/// of the values and the origin of the weights.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn train_genetic(
    sampler: &Sampler,
    functions: Vec<Term>,
    covariances: (PyRef<Covariance>, Vec<PyRef<Covariance>>),
    scaling: (f64, Vec<f64>),
    schedule: ScheduleItems,
    seeds: (Option<u64>, u64),
    numbers: Vec<u64>,
    threads: Option<usize>,
    receive: Bound<PyAny>,
) -> PyResult<()> {
    let experiments: Vec<_> = covariances
        .1
        .iter()
        .map(|covariance| &*covariance.0)
        .collect();
    let problem = Problem {
        sampler: &sampler.0,
        terms: &terms(functions),
        covariance: &covariances.0.0,
        experiments: &experiments,
        unit: scaling.0,
        origin: &scaling.1,
    };
    let (schedule, numbers) = (&schedule.into(), &numbers);
    run_streaming(threads, receive, record, |control, finish| {
        Job {
            problem,
            schedule,
            numbers,
            seeds,
            finish,
            control,
        }
        .run(Arch::new())
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(train_genetic, module)?)
}

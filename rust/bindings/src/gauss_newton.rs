//! The Gauss-Newton trainer. The structs read the attributes of Python objects by name.

use crate::data::{Covariance, Sampler, owned};
use crate::measurement::{Expression, index_array, indices};
use crate::network::Network;
use crate::run::{run, run_streaming, to_python};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;
use replicafit_core::error::require;
use replicafit_core::gauss_newton::{self, Problem, Purpose, Task, Trained, Trainer};
use replicafit_core::simd::Arch;
use std::sync::Arc;

type Floats<'py> = PyReadonlyArray1<'py, f64>;

fn list(array: &Floats) -> Vec<f64> {
    array.as_array().to_vec()
}

fn record(py: Python<'_>, (number, trained): (u64, Trained)) -> PyResult<Bound<'_, PyDict>> {
    let record = PyDict::new(py);
    record.set_item("number", number)?;
    record.set_item("weights", trained.weights.into_pyarray(py))?;
    record.set_item("chi2", trained.chi2)?;
    record.set_item("central_chi2", trained.central_chi2)?;
    record.set_item("penalty", trained.penalty)?;
    record.set_item("misses", trained.misses.into_pyarray(py))?;
    record.set_item("steps", trained.steps)?;
    record.set_item("converged", trained.converged)?;
    record.set_item("attempts", trained.attempts)?;
    Ok(record)
}

#[derive(FromPyObject)]
struct Function<'py> {
    network: PyRef<'py, Network>,
    /// Columns beyond the network's features are skips.
    inputs: PyReadonlyArray2<'py, f64>,
    variables: PyReadonlyArray1<'py, i64>,
    factors: PyRef<'py, Expression>,
}

#[pyclass(frozen)]
pub struct Theory(Arc<gauss_newton::Theory>);

#[pymethods]
impl Theory {
    #[new]
    fn new(functions: Vec<Function>, parameters: usize, map: &Expression) -> PyResult<Self> {
        let convert = |function: Function| {
            let (network, inputs) = (function.network.0.clone(), owned(&function.inputs));
            let skips = inputs.ncols().saturating_sub(network.features());
            gauss_newton::Function {
                network: network.with_skips(skips),
                inputs,
                variables: indices(&function.variables),
                factors: function.factors.0.clone(),
            }
        };
        let functions = functions.into_iter().map(convert).collect();
        let theory = gauss_newton::Theory::new(functions, parameters, map.0.clone());
        theory.map(Arc::new).map(Self).map_err(to_python)
    }
}

#[derive(FromPyObject)]
struct Constraints<'py> {
    theory: PyRef<'py, Theory>,
    lower: Floats<'py>,
    upper: Floats<'py>,
    softness: Floats<'py>,
}

#[derive(FromPyObject)]
struct Prior<'py> {
    mean: Floats<'py>,
    width: Floats<'py>,
    flat: PyReadonlyArray1<'py, bool>,
}

impl Prior<'_> {
    fn convert(&self) -> gauss_newton::Prior {
        gauss_newton::Prior {
            mean: list(&self.mean),
            width: list(&self.width),
            flat: self.flat.as_array().to_vec(),
        }
    }
}

#[pyclass(frozen)]
pub struct GaussNewton(Arc<Trainer>);

#[pymethods]
impl GaussNewton {
    #[new]
    #[pyo3(signature = (sampler, covariance, theory, *, constraints, purpose, exact, warm_up))]
    fn new(
        sampler: PyRef<Sampler>,
        covariance: &Covariance,
        theory: &Theory,
        constraints: Option<Constraints>,
        purpose: &str,
        exact: bool,
        warm_up: Option<&Self>,
    ) -> PyResult<Self> {
        let problem = Problem {
            theory: theory.0.clone(),
            covariance: covariance.0.clone(),
            constraints: constraints.map(|given| gauss_newton::Constraints {
                theory: given.theory.0.clone(),
                lower: list(&given.lower),
                upper: list(&given.upper),
                softness: list(&given.softness),
            }),
        };
        let purpose = match purpose {
            "search" => Purpose::Search,
            _ => Purpose::Finish,
        };
        let (py, sampler) = (sampler.py(), sampler.0.clone());
        let warm_up = warm_up.map(|trainer| trainer.0.clone());
        let trainer = run(py, None, |control| {
            Trainer::new(
                Arch::new(),
                sampler,
                &problem,
                purpose,
                exact,
                warm_up,
                control,
            )
        })?;
        Ok(Self(Arc::new(trainer)))
    }

    /// Calls `receive` with the records of the replicas that have finished since its last call.
    #[pyo3(signature = (prior, numbers, receive, *, start, offsets, seeds, limit, attempts, threads))]
    #[allow(clippy::too_many_arguments)]
    fn train(
        &self,
        prior: Prior,
        numbers: Vec<u64>,
        receive: Bound<PyAny>,
        start: Option<Floats>,
        offsets: PyReadonlyArray2<f64>,
        seeds: (Option<u64>, Option<u64>),
        limit: f64,
        attempts: u64,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (prior, start, offsets) = (prior.convert(), start.as_ref().map(list), owned(&offsets));
        require(
            offsets.nrows() == numbers.len(),
            "each replica needs a row of offsets",
        )
        .map_err(to_python)?;
        run_streaming(threads, receive, record, |control, finish| {
            let start = start
                .map(|weights| self.0.start(&prior, weights))
                .transpose()?;
            let tasks = numbers.into_iter().zip(offsets.rows()).par_bridge();
            tasks.try_for_each(|(number, offsets)| {
                let task = Task {
                    prior: &prior,
                    start: start.as_ref(),
                    offsets: offsets.to_slice().unwrap_or_default(),
                    number,
                    data_seed: seeds.0,
                    training_seed: seeds.1,
                    limit,
                    attempts,
                };
                finish((number, self.0.train(&task, control)?));
                Ok(())
            })
        })
    }

    /// For each member: the determined parameters, the log-determinant and the least loss.
    fn occam(
        &self,
        py: Python,
        prior: Prior,
        members: Vec<Vec<f64>>,
        threads: Option<usize>,
    ) -> PyResult<Vec<[f64; 3]>> {
        let prior = prior.convert();
        run(py, threads, |control| {
            let measure = |weights: &Vec<f64>| {
                control.check()?;
                let found = self.0.occam(&prior, weights)?;
                Ok([found.determined, found.log_determinant, found.least_loss])
            };
            members.par_iter().map(measure).collect()
        })
    }
}

/// The cell of each point, among about `count` cells that mix no groups.
#[pyfunction]
fn cells<'py>(
    coordinates: PyReadonlyArray2<'py, f64>,
    weights: Floats,
    groups: PyReadonlyArray1<i64>,
    count: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (py, coordinates) = (coordinates.py(), coordinates.as_array());
    let (weights, labels) = (list(&weights), indices(&groups));
    let size = coordinates.nrows();
    let fits = [weights.len(), labels.len()] == [size; 2] && coordinates.ncols() > 0;
    require(fits, "each point needs a place, a weight and a group").map_err(to_python)?;
    let mut groups = std::collections::BTreeMap::<usize, Vec<usize>>::new();
    (labels.into_iter().enumerate())
        .for_each(|(point, label)| groups.entry(label).or_default().push(point));
    let mut cell_of = vec![0; size];
    let cells = gauss_newton::cells(groups.into_values().collect(), coordinates, &weights, count);
    for (cell, points) in cells.into_iter().enumerate() {
        points.into_iter().for_each(|point| cell_of[point] = cell);
    }
    Ok(index_array(py, cell_of))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("ALLOWED_MISS", gauss_newton::ALLOWED_MISS)?;
    module.add_function(wrap_pyfunction!(cells, module)?)?;
    module.add_class::<Theory>()?;
    module.add_class::<GaussNewton>()
}
